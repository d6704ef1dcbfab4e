#pragma once

#include <string>
#include <vector>

#include "base/json/json.h"
#include "qwick/model.h"

namespace qwick::cli {

struct Profile {
  std::vector<OperationProfile> operations;  // those that ran, and then their sum
  Work ceilings;
};

// What the model has done since it gave `before`, beside what the machine can do now.
Profile profile_since(const std::vector<OperationProfile>& before, const Model& model);

std::string to_table(std::string_view title, const Profile& profile);
Json to_json_fields(const Profile& profile);

}  // namespace qwick::cli
