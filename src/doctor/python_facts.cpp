#include "doctor/python_facts.hpp"

#include "text/embedded.hpp"
#include "text/strings.hpp"

namespace testbay {

std::string PythonFacts::operator[](const std::string& name) const {
  return std::string(cut(cut(reply.output, "\ntestbay-fact " + name + " ").second, "\n").first);
}

PythonFacts Interpreter::ask(const std::string& topic) const {
  const std::string script(doctor_script_files().front().content);
  return {run_child({{program, "-u", "-c", script, topic}, environment, ""}, limit)};
}

}  // namespace testbay
