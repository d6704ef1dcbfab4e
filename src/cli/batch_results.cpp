#include "cli/batch_results.h"

#include <filesystem>
#include <unordered_map>

#include "base/error.h"
#include "base/mapping.h"
#include "base/strings.h"
#include "cli/console.h"

namespace qwick::cli {
namespace {

namespace fs = std::filesystem;

// We write both ends of a line, so it need not be parsed.
constexpr std::string_view kLineStart = R"({"id":")";
constexpr std::string_view kAnswerEnd = R"(,"error":null})";

bool is_stream(const std::string& path) {
  std::error_code ignored;
  // /dev/stdout may lead to a file that the shell has opened, which is not ours to replace.
  return fs::is_other(path, ignored) || path.starts_with("/dev/std") || path.starts_with("/dev/fd/");
}

// A power cut may leave zeros where a line was to be.
bool is_cut_short(std::string_view line) {
  const std::string start = std::string(kLineStart).append(BatchResults::kIdPrefix);
  return start.starts_with(line.substr(0, std::min(start.size(), line.find('\0'))));
}

}  // namespace

BatchResults::BatchResults(const std::string& path, std::span<const std::string> ids, bool overwrite)
    : places_(ids.size()), failures_(ids.size()) {
  if (path == "-") return;
  if (is_stream(path)) {
    device_.reset(std::fopen(path.c_str(), "ae"));
    if (!device_) fail(ErrorKind::kIo, "cannot open {}: {}", path, std::generic_category().message(errno));
    return;
  }
  const fs::path target = with_file_errors([&] { return fs::weakly_canonical(path); });
  ordered_.emplace(target, PartialFile::IfAbandoned::kRemove);
  journal_ = File::open_to_write(target);
  if (overwrite) journal_->resize(0);
  if (journal_->size() > 0) resume(ids);
}

void BatchResults::resume(std::span<const std::string> ids) {
  std::unordered_map<std::string_view, size_t> index_of;
  for (const std::string& id : ids) index_of.emplace(id, index_of.size());
  const Mapping mapping = Mapping::read_only(*journal_);
  const std::string_view text(mapping.as<const char>(), mapping.size());
  const std::vector<std::string_view> lines = split_at(text, '\n');
  const auto refuse = [&](size_t number, std::string_view problem) {
    fail(ErrorKind::kInvalidArgument, "line {} of {} {}; name another output, or pass --overwrite", number,
         journal_->path().string(), problem);
  };
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    const std::string_view line = trim_space(lines[i]);
    if (line.empty()) continue;
    const std::string_view from_id = line.starts_with(kLineStart) ? line.substr(kLineStart.size()) : "";
    if (!from_id.starts_with(kIdPrefix)) refuse(i + 1, "was not written by qwick batch");
    if (!line.ends_with(kAnswerEnd)) continue;
    const auto found = index_of.find(from_id.substr(0, from_id.find('"')));
    if (found == index_of.end()) refuse(i + 1, "answers a request that is not in this input, or is another model's");
    places_[found->second] = {static_cast<std::uint64_t>(line.data() - text.data()), line.size()};
  }
  if (!is_cut_short(lines.back())) refuse(lines.size(), "was not written by qwick batch");
  journal_->resize(text.size() - lines.back().size());
}

void BatchResults::add_answer(size_t index, const std::string& line) {
  if (!journal_) return write_through(line);
  const std::uint64_t offset = journal_->size();
  const std::string ended = line + "\n";
  journal_->write(offset, std::as_bytes(std::span(ended)));
  places_[index] = {offset, line.size()};
}

void BatchResults::add_failure(size_t index, std::string line) {
  if (!journal_) return write_through(line);
  failures_[index] = std::move(line);
}

void BatchResults::write_through(const std::string& line) {
  Console(fileno(device_ ? device_.get() : stdout)).write(line + "\n");
}

void BatchResults::finish() {
  if (!journal_) return;
  std::uint64_t size = 0;
  for (size_t i = 0; i < places_.size(); ++i) {
    std::string line = std::move(failures_[i]);
    if (has_answer(i)) {
      line.resize(places_[i].size);
      journal_->read(places_[i].offset, std::as_writable_bytes(std::span(line)));
    }
    line += '\n';
    ordered_->file().write(size, std::as_bytes(std::span(line)));
    size += line.size();
  }
  std::error_code ignored;  // not every file system has permissions
  fs::permissions(ordered_->file().path(), fs::status(journal_->path(), ignored).permissions(), ignored);
  ordered_->commit();
}

}  // namespace qwick::cli
