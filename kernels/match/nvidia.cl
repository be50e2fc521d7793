// Opens the program on NVIDIA's driver, for a GPU that has dp4a.
#define NVIDIA_PTX
