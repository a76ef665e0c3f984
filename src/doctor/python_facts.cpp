#include "doctor/python_facts.hpp"

#include "text/embedded.hpp"
#include "text/strings.hpp"

namespace testbay {

std::string PythonFacts::operator[](const std::string& name) const {
  return std::string(first_line(cut(reply.output, "\ntestbay-fact " + name + " ").second));
}

PythonFacts Interpreter::ask(const std::string& topic) const {
  const std::string script(doctor_script_files().front().content);
  return {run_child({{program, "-u", "-c", script, topic}, environment, ""}, limit)};
}

}  // namespace testbay
