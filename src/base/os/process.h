#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <optional>
#include <string>

// What the system knows about this process, and the settings that apply to all of it.
namespace qwick {

int process_id();
// The folder that holds the running program. It is empty if the system does not say.
std::filesystem::path program_folder();

// A variable that is empty counts as unset.
std::optional<std::string> environment(const char* name);
// Returns whether a variable is set at all, for the few variables whose empty value means something.
bool is_in_environment(const char* name);
// The second leaves a variable that the user has set. No other thread may be reading the environment.
void set_environment(const char* name, const char* value);
void set_if_absent(const char* name, const char* value);
void unset_environment(const char* name);

std::tm local_time();

std::uint64_t resident_bytes();
std::uint64_t peak_resident_bytes();

// Raises the limit on open files towards `wanted`, and returns how many of those the process may have.
std::uint64_t secure_open_files(std::uint64_t wanted);

// Tunes malloc so that memory which one thread has freed can serve the others, or goes back to the system.
void tune_allocator();
// Gives freed memory back to the system, which takes some milliseconds.
void release_free_memory();

}  // namespace qwick
