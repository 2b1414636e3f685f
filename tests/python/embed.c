// A program of its own that runs Python through the shared library.
#include <Python.h>

int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }
