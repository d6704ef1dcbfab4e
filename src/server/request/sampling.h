#pragma once

#include <string>
#include <vector>

#include "qwick/model.h"
#include "server/json/field.h"

// Fields that have the same meaning in every protocol.
namespace qwick::server {

inline constexpr size_t kMaxStops = 256;
inline constexpr size_t kMaxStopBytes = 1024;

// The ranges are the model's to check.
void read_sampling(const Field& body, GenerateOptions& options);
// A string, or a list of them.
std::vector<std::string> read_stops(const Field& field);

}  // namespace qwick::server
