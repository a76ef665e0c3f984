#include "doctor/embedded.hpp"

// The assembler finds them on the compiler's include path.
asm(".pushsection .rodata\n"
    ".globl testbay_doctor_kernels, testbay_doctor_script\n"
    ".hidden testbay_doctor_kernels, testbay_doctor_script\n"
    "testbay_doctor_kernels:\n"
    ".incbin \"doctor/kernels.ptx\"\n"
    ".byte 0\n"
    "testbay_doctor_script:\n"
    ".incbin \"doctor/python_facts.py\"\n"
    ".byte 0\n"
    ".popsection");
