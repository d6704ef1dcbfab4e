#include "text/marked_text.h"

#include <algorithm>

#include "base/error.h"

namespace qwick {

Origin MarkedText::origin(size_t offset, size_t length) const {
  Origin worst = Origin::kTemplate;
  for (size_t i = offset; i < std::min(offset + length, origins_.size()); ++i) worst = std::max(worst, origins_[i]);
  return worst;
}

void MarkedText::append(std::string_view text, Origin origin) {
  if (text.size() > kMaxBytes - size()) {
    fail(ErrorKind::kInvalidArgument, "a prompt's text may not be longer than {} MiB", kMaxBytes >> 20);
  }
  if (origin != Origin::kTemplate) {
    origins_.resize(size(), Origin::kTemplate);
    origins_.resize(size() + text.size(), origin);
  }
  bytes_ += text;
}

void MarkedText::append(const MarkedText& other, size_t offset, size_t length) {
  QWICK_ASSERT(&other != this);
  const size_t start = size();
  append(other.view().substr(offset, length));
  if (offset >= other.origins_.size()) return;
  const size_t marked = std::min(size() - start, other.origins_.size() - offset);
  origins_.resize(start + marked, Origin::kTemplate);
  std::copy_n(other.origins_.data() + offset, marked, origins_.data() + start);
}

MarkedText MarkedText::substr(size_t offset, size_t length) const {
  MarkedText part;
  part.append(*this, offset, length);
  return part;
}

}  // namespace qwick
