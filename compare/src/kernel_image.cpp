// Embeds the compiled kernels, if the build has made them.
#include "drivers.hpp"

#ifdef TESTBAY_KERNEL_FILE
asm(".pushsection .rodata\n"
    ".balign 64\n"
    ".local testbay_kernels_start, testbay_kernels_end\n"
    "testbay_kernels_start:\n"
    ".incbin \"" TESTBAY_KERNEL_FILE
    "\"\n"
    "testbay_kernels_end:\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char testbay_kernels_start[], testbay_kernels_end[];
#endif

std::string_view testbay::compare::kernel_image() {
#ifdef TESTBAY_KERNEL_FILE
  return {testbay_kernels_start, static_cast<std::size_t>(testbay_kernels_end - testbay_kernels_start)};
#else
  return {};
#endif
}
