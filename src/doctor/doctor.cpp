// The table of the doctor's steps.
#include "doctor/doctor.hpp"

#include <algorithm>

#include "doctor/steps.hpp"
#include "model/error.hpp"

namespace testbay {
namespace {

struct DoctorStep {
  const char* name;
  void (*take)(Examination&);
};

constexpr std::array doctor_steps = {
    DoctorStep{"config", check_config},   DoctorStep{"folders", check_folders},
    DoctorStep{"devices", check_devices}, DoctorStep{"amd", check_amd_access},
    DoctorStep{"kernel", check_kernels},  DoctorStep{"tools", check_tools},
    DoctorStep{"python", check_pythons},  DoctorStep{"launchers", check_launchers},
};

}  // namespace

std::vector<Check> examine(const Options& options, const Environment& environment, const CheckSink& show) {
  std::vector<Check> checks;
  Examination exam;
  exam.plan.options = options;
  exam.plan.environment = environment;
  exam.tell = [&](const Check& check) { show(checks.emplace_back(check)); };
  for (const auto& [name, take] : doctor_steps) {
    try {
      take(exam);
    } catch (const std::exception& error) {
      exam.tell({Health::problem, name, std::string("could not be checked: ") + error.what(),
                 "remove that cause, and run `testbay doctor` again"});
    }
  }
  return checks;
}

int exit_status_of(const std::vector<Check>& checks) {
  return std::ranges::count(checks, Health::problem, &Check::health) > 0 ? exit_status::setup
                                                                         : exit_status::ok;
}

}  // namespace testbay
