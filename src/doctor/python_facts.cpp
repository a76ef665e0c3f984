#include "doctor/python_facts.hpp"

#include "doctor/embedded.hpp"
#include "text/strings.hpp"

namespace testbay {

std::string PythonFacts::operator[](const std::string& name) const {
  return std::string(cut(cut(reply.output, "\ntestbay-fact " + name + " ").second, "\n").first);
}

PythonFacts Interpreter::ask(const std::string& topic) const {
  return {run_child({{program, "-u", "-c", testbay_doctor_script, topic}, environment, ""}, limit)};
}

}  // namespace testbay
