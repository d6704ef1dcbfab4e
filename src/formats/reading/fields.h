#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace qwick {

// Named values from a model's file: a JSON object, or GGUF's metadata. A value that is missing or of the wrong type
// gives an Error that names the file and the key. Null counts as missing. Copies share their values.
class Fields {
 public:
  explicit Fields(std::string origin);
  static Fields parse(std::string_view json, std::string origin);
  static Fields read(const std::filesystem::path& path);
  static Fields read_if_present(const std::filesystem::path& path);

  const std::string& origin() const { return origin_; }
  std::vector<std::string> keys() const;
  bool has(const std::string& key) const { return lookup(key) != nullptr; }

  bool equals(const std::string& key, std::string_view json) const;

  template <class T>
  bool holds(const std::string& key) const {
    T value{};
    return try_get(key, value);
  }
  template <class T>
  T get(const std::string& key) const {
    T value{};
    if (!try_get(key, value)) reject(key, type_name<T>());
    return value;
  }
  template <class T>
  std::optional<T> find(const std::string& key) const {
    if (!has(key)) return std::nullopt;
    return get<T>(key);
  }
  template <class T>
  T get_or(const std::string& key, const T& fallback) const {
    return has(key) ? get<T>(key) : fallback;
  }
  int get_in_range(const std::string& key, int least, int most) const;
  std::optional<int> find_in_range(const std::string& key, int least, int most) const {
    if (!has(key)) return std::nullopt;
    return get_in_range(key, least, most);
  }

  // Both return an empty result if the key is missing.
  Fields object(const std::string& key) const;
  std::vector<Fields> objects(const std::string& key) const;

  // Throws for a value that is damaged or missing. `expected` completes the phrase "it must be".
  [[noreturn]] void reject(const std::string& key, std::string_view expected) const;
  // Throws for a value that is valid, but asks for something that we do not implement.
  [[noreturn]] void refuse(const std::string& key, std::string_view reason) const;

  template <class T>
  void set(const std::string& key, const T& value);
  std::string to_json() const;

 private:
  Fields(std::shared_ptr<nlohmann::json> values, std::string origin);

  const nlohmann::json* lookup(const std::string& key) const;
  std::string describe(const std::string& key) const;

  // This and set() are instantiated in fields.cpp, so that one file compiles the JSON library.
  template <class T>
  bool try_get(const std::string& key, T& out) const;

  template <class T>
  static std::string type_name() {
    if constexpr (std::is_same_v<T, bool>) {
      return "true or false";
    } else if constexpr (std::is_integral_v<T>) {
      return std::is_signed_v<T> ? "a 32-bit integer" : "a size";
    } else if constexpr (std::is_floating_point_v<T>) {
      return "a finite number";
    } else if constexpr (std::is_same_v<T, std::string>) {
      return "a string";
    } else {
      return "a list with each item " + type_name<typename T::value_type>();
    }
  }

  std::shared_ptr<nlohmann::json> values_;
  std::string origin_;
};

}  // namespace qwick
