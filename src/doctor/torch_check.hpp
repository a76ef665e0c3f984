// Whether torch, if it is installed, was built for the GPUs that the tests would get.
#pragma once

#include "doctor/python_facts.hpp"
#include "doctor/steps.hpp"

namespace testbay {

void check_torch(const DoctorContext& context, Interpreter python);

}  // namespace testbay
