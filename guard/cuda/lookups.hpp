// Gives the program guard's hook wherever it asks for a function of the driver by name.
//
// The hooks are the library's exported functions, so a program that is linked to the driver gets them from
// the dynamic linker. The runtime and most frameworks ask `dlsym` or `cuGetProcAddress`, which come here.
#pragma once

namespace testbay::guard::cuda {

// Returns the hook for one of the driver's functions, or else the function. `caller` is an address in the
// code that has asked for it.
void* hook_for(void* function, const void* caller);

}  // namespace testbay::guard::cuda
