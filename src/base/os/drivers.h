#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>

namespace qwick {

// A library's function by its name, or null.
using Symbols = std::function<void*(const char* name)>;

// Of the first of these libraries that the system has, or else empty. It stays loaded, since drivers leave threads.
Symbols open_library(std::initializer_list<const char*> names);
// Why the calling thread's last try to open a library, or to find a function in one, has failed.
std::string describe_library_failure();

// Whether the kernel shows this process any GPU. Asking a loader would load every driver, and some bring a whole
// compiler. Tests pass a made-up tree as `root`.
bool has_gpu_node(const std::filesystem::path& root = "/");

}  // namespace qwick
