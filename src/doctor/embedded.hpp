// Files of this folder that the assembler copies into the binary. Each ends in a zero byte.
#pragma once

extern "C" {
[[gnu::visibility("hidden")]] extern const char testbay_doctor_kernels[];  // kernels.ptx
[[gnu::visibility("hidden")]] extern const char testbay_doctor_script[];   // python_facts.py
}
