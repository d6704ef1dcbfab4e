#pragma once

#include <array>
#include <string_view>

#include "qwick/types.h"

namespace qwick {

// What differs between hubs, apart from how they list a repository. The environment variables are those of each hub's
// own client, where it has any.
struct Site {
  Hub hub;
  std::string_view id;  // its folder in the store
  std::string_view title;
  std::string_view default_revision;
  std::string_view default_endpoint;
  const char* endpoint_variable;
  const char* domain_variable;  // an older way to say the same, which may leave out the scheme
  const char* token_variable;
  const char* token_cookie;  // some of its routes look for the token there
};

inline constexpr std::array<Site, 3> kSites = {{
    {Hub::kHuggingFace, "huggingface", "Hugging Face", "main", "https://huggingface.co", "HF_ENDPOINT", nullptr,
     "HF_TOKEN", nullptr},
    {Hub::kModelScope, "modelscope", "ModelScope", "master", "https://modelscope.cn", "MODELSCOPE_ENDPOINT",
     "MODELSCOPE_DOMAIN", "MODELSCOPE_API_TOKEN", "m_session_id"},
    {Hub::kModelers, "modelers", "Modelers", "main", "https://modelers.cn", "OPENMIND_HUB_ENDPOINT", nullptr,
     "OPENMIND_HUB_TOKEN", nullptr},
}};

constexpr const Site& site_of(Hub hub) { return kSites[static_cast<size_t>(hub)]; }

}  // namespace qwick
