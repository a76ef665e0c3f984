// Asks an interpreter about itself or a package, through python_facts.py.
#pragma once

#include <string>

#include "doctor/child.hpp"

namespace testbay {

struct PythonFacts {
  ChildReply reply;

  // Empty if the script did not print that fact.
  std::string operator[](const std::string& name) const;
};

struct Interpreter {
  std::string program;
  Environment environment;
  double limit = 0;

  // Each topic has a process of its own, so that a package that crashes hides nothing about the others.
  PythonFacts ask(const std::string& topic) const;
};

}  // namespace testbay
