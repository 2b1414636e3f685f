// Keeps a C++ compiler busy for a few seconds.
#include <regex>

int main(int, char **argv) { return std::regex_search(argv[0], std::regex("a+")); }
