#pragma once

#include <string>
#include <vector>

// These are for the start of the program, and never for the library.
namespace qwick {

// Sets the process up, so that the standard streams carry bytes as they are, and a write that cannot be done fails
// instead of ending the process.
void prepare_process();

// Takes the parameters of main(), and returns the arguments in UTF-8, without the program's name.
std::vector<std::string> program_arguments(int count, char** arguments);

}  // namespace qwick
