// What AddressSanitizer needs in a process where PoCL compiles kernels. Every program of an
// AddressSanitizer build links this, so that it holds however the program is started.

// LLVM replaces a thread's signal stack, which the sanitizer would then fail to unmap.
extern "C" const char* __asan_default_options() { return "use_sigaltstack=0"; }

// PoCL loses a few bytes whenever it builds a program.
extern "C" const char* __lsan_default_suppressions() { return "leak:libpocl\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
