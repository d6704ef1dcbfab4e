#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What the names of GGUF files say, on a hub and on a disk alike. All take paths that end in ".gguf".
namespace qwick {

// "Model-Q4_0", for that file and for any part of it.
std::string_view gguf_stem(std::string_view path);

// "Q4_K_M" from "Model-Q4_K_M.gguf", and "UD-Q4_K_M" from Unsloth's own mix, which may lie beside it.
std::string_view gguf_type(std::string_view path);

// All parts in order, given any such as "Model-Q4_0-00002-of-00003.gguf". A whole file is its only part.
std::vector<std::string> gguf_parts(std::string_view path);

// The MTP head that lies beside a model: for Model-Q4_0.gguf, mtp-Model-Q4_0.gguf or else the same in another type.
std::optional<std::string> find_mtp_name(std::string_view path, std::span<const std::string> others);

// The vision tower, of the best type on offer. It has the model's name, as mmproj-Model-F16.gguf and
// Model.mmproj-Q8_0.gguf have, or any name if the files are all of one model. It may lie in a folder higher up.
std::optional<std::string> find_mmproj_name(std::string_view path, std::span<const std::string> others);
bool names_another_model(std::string_view mmproj, std::string_view path);
// Many uploaders call every tower mmproj-F16.gguf. Beside other models, it needs the name of its own.
std::string name_in_shared_folder(std::string_view file, std::string_view path);

// Whether it holds a language model, and not a tower, a drafter or calibration data.
bool is_language_model_name(std::string_view path);

}  // namespace qwick
