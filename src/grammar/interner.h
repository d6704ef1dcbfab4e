#pragma once

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace qwick::grammar {

// Numbers distinct values in the order in which they first come. References to the values stay valid.
template <class T>
class Interner {
 public:
  Interner() = default;
  Interner(Interner&&) noexcept = default;
  Interner& operator=(Interner&&) noexcept = default;

  int id_of(T value) {
    const auto [entry, is_new] = ids_.try_emplace(std::move(value), size());
    if (is_new) values_.push_back(&entry->first);
    return entry->second;
  }
  const T& operator[](int id) const { return *values_[id]; }
  int size() const { return static_cast<int>(values_.size()); }

 private:
  std::map<T, int> ids_;
  std::vector<const T*> values_;
};

// Sorts, and drops repeats.
template <class T>
void make_set(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace qwick::grammar
