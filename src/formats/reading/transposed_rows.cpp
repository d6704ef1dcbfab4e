#include "formats/reading/transposed_rows.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace qwick {
namespace {

// Reads the matrix in bands of rows. Threads ask for rows roughly in order, so the earliest band is the one to forget.
class Bands {
 public:
  Bands(const StoredTensor& tensor, int rows, int columns)
      : tensor_(tensor),
        rows_(rows),
        columns_(columns),
        unit_(tensor.encoding->unit_bytes),
        band_rows_(std::clamp(kLargestBandBytes / (columns_ * unit_), size_t{1}, (rows_ + 1) / 2)) {}

  std::vector<float> read(size_t row) {
    const std::shared_ptr<const Band> band = band_from(row - row % band_rows_);
    const size_t column_bytes = band->size() / columns_;
    std::vector<float> values(columns_);
    for (size_t column = 0; column < columns_; ++column)
      tensor_.encoding->to_floats(&(*band)[column * column_bytes + row % band_rows_ * unit_], {&values[column], 1});
    return values;
  }

 private:
  using Band = std::vector<std::byte>;
  static constexpr size_t kLargestBandBytes = 64 << 20;
  static constexpr size_t kMostBands = 3;

  std::shared_ptr<const Band> band_from(size_t first_row) {
    const std::lock_guard lock(mutex_);
    if (const auto found = bands_.find(first_row); found != bands_.end()) return found->second;
    if (bands_.size() == kMostBands) bands_.erase(bands_.begin());
    const size_t column_bytes = std::min(band_rows_, rows_ - first_row) * unit_;
    auto band = std::make_shared<Band>(columns_ * column_bytes);
    for (size_t column = 0; column < columns_; ++column) {
      tensor_.file->read(tensor_.offset + (column * rows_ + first_row) * unit_,
                         std::span(*band).subspan(column * column_bytes, column_bytes));
    }
    return bands_[first_row] = std::move(band);
  }

  StoredTensor tensor_;
  size_t rows_, columns_, unit_, band_rows_;
  std::mutex mutex_;
  std::map<size_t, std::shared_ptr<const Band>> bands_;
};

}  // namespace

RowSource transposed_rows(const StoredTensor& tensor, int rows, int columns) {
  tensor.require_shape({static_cast<std::uint64_t>(columns), static_cast<std::uint64_t>(rows)});
  const auto part = std::make_shared<const StoredTensor>(tensor);
  return with_float_rows(
      {.rows = rows, .columns = columns, .parts = {part}}, tensor.encoding->format, [=]() -> FloatRowReader {
        return [bands = std::make_shared<Bands>(*part, rows, columns)](int row) { return bands->read(row); };
      });
}

}  // namespace qwick
