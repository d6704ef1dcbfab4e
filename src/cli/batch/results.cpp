#include "cli/batch/results.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/access_rights.h"
#include "base/os/folders.h"
#include "base/os/mapping.h"
#include "base/strings/strings.h"
#include "cli/terminal/console.h"

namespace qwick::cli {
namespace {

namespace fs = std::filesystem;

// We write both ends of a line, so it need not be parsed.
constexpr std::string_view kLineStart = R"({"id":")";
constexpr std::string_view kAnswerEnd = R"(,"error":null})";

// Returns whether the line could be a damaged line of our own output. A power cut may put zeros in place of any part of
// a line.
bool is_damaged_output_line(std::string_view line) {
  const std::string start = std::string(kLineStart).append(BatchResults::kIdPrefix);
  if (line.find_first_not_of('\0') == std::string_view::npos) return true;
  if (line.starts_with('\0')) return line.ends_with('}');
  return start.starts_with(line.substr(0, std::min(start.size(), line.find('\0'))));
}

std::string_view without_options(std::string_view id) { return id.substr(0, id.find(BatchResults::kOptionsMark)); }

fs::path backup_path(const File& journal) { return with_suffix(journal.path(), ".overwritten"); }

}  // namespace

BatchResults::BatchResults(const std::string& path, std::span<const std::string> ids, bool overwrite)
    : overwrites_(overwrite), places_(ids.size()), failures_(ids.size()) {
  // An open descriptor is used as it is. Opening it again would write a file that the shell has redirected to at
  // another offset.
  if (const std::optional<Descriptor> descriptor = path == "-" ? kStandardOutput : descriptor_named(path)) {
    descriptor_ = *descriptor;
    return;
  }
  if (std::error_code ignored; fs::is_other(to_path(path), ignored)) {
    device_ = open_stream_to_append(to_path(path));
    if (!device_) fail(ErrorKind::kIo, "cannot open {}: {}", path, std::generic_category().message(errno));
    descriptor_ = descriptor_of(device_);
    return;
  }
  const fs::path target = with_file_errors([&] { return real_path_so_far(to_path(path)); });
  ordered_.emplace(target, PartialFile::IfAbandoned::kRemove);
  journal_ = File::open_to_write(target);
  holds_old_output_ = overwrite && journal_->size() > 0;
  if (!overwrite && journal_->size() > 0) resume(ids);
}

void BatchResults::resume(std::span<const std::string> ids) {
  std::unordered_map<std::string_view, size_t> index_of;
  for (const std::string& id : ids) index_of.emplace(without_options(id), index_of.size());
  const Mapping mapping = Mapping::read_only(*journal_);
  const std::string_view text(mapping.as<const char>(), mapping.size());
  const std::vector<std::string_view> lines = split_at(text, '\n');
  const auto refuse = [&](size_t number, std::string_view problem) {
    fail(ErrorKind::kInvalidArgument, "line {} of {} {}; name another output", number, journal_->path(), problem);
  };
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    const std::string_view line = trim_space(lines[i]);
    if (line.empty() || (line.find('\0') != std::string_view::npos && is_damaged_output_line(line))) continue;
    const std::string_view from_id = line.starts_with(kLineStart) ? line.substr(kLineStart.size()) : "";
    if (!from_id.starts_with(kIdPrefix)) refuse(i + 1, "was not written by qwick batch");
    if (!line.ends_with(kAnswerEnd)) continue;
    const std::string_view whole_id = from_id.substr(0, from_id.find('"'));
    const std::string_view id = whole_id.substr(0, whole_id.find(kWeightsMark, kIdPrefix.size()));
    if (id != whole_id) weights_marks_.emplace_back(whole_id.substr(id.size()));
    const auto found = index_of.find(without_options(id));
    if (found == index_of.end()) refuse(i + 1, "answers a request that is not in this input, or is another model's");
    if (id != found->first && id != ids[found->second]) ++with_other_options_;
    places_[found->second] = {static_cast<std::uint64_t>(line.data() - text.data()), line.size()};
  }
  if (!is_damaged_output_line(lines.back())) refuse(lines.size(), "was not written by qwick batch");
  end_ = text.size() - lines.back().size();
}

size_t BatchResults::count_with_other_weights(std::string_view mark) const {
  return weights_marks_.size() - std::ranges::count(weights_marks_, mark);
}

void BatchResults::add_answer(size_t index, const std::string& line) {
  if (!journal_) return write_through(line);
  // The old output is moved only at the first answer, so that a run which cannot load its model leaves it as it was.
  if (std::exchange(holds_old_output_, false)) back_up_old_output();
  if (journal_->size() > end_) journal_->resize(end_);
  const std::string ended = line + "\n";
  journal_->write(end_, std::as_bytes(std::span(ended)));
  places_[index] = {end_, line.size()};
  end_ += ended.size();
}

// If a backup exists already, it is the last complete output, and the current file is only an unfinished attempt to
// replace it.
void BatchResults::back_up_old_output() {
  const fs::path path = journal_->path(), aside = backup_path(*journal_);
  with_file_errors([&] {
    if (fs::exists(aside)) return;
    rename_over(path, aside);
    journal_ = File::open_to_write(path);
    copy_access_rights(aside, path);
  });
}

std::string_view BatchResults::how_to_go_on() const {
  if (!journal_) return "that output cannot be resumed, so keep what it got, and run the other requests";
  // Before the first answer there is nothing new to keep, and the old output must not be taken for it.
  return overwrites_ && !holds_old_output_ ? "to go on from there, run the command again without --overwrite"
                                           : "the same command goes on from there";
}

void BatchResults::add_failure(size_t index, std::string line) {
  if (!journal_) return write_through(line);
  failures_[index] = std::move(line);
}

void BatchResults::write_through(const std::string& line) const { Console(descriptor_).write(line + "\n"); }

void BatchResults::finish() {
  if (!journal_) return;
  if (std::exchange(holds_old_output_, false)) back_up_old_output();
  const bool has_failures = std::ranges::any_of(places_, [](const Place& place) { return place.size == 0; });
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
  copy_access_rights(journal_->path(), ordered_->file().path());
  ordered_->commit();
  std::error_code ignored;
  const fs::path aside = backup_path(*journal_);
  if (!has_failures) {
    remove_file(aside, ignored);
  } else if (fs::exists(aside, ignored)) {
    log_notice(fmt::format("since requests have failed, the earlier output is kept as {}", aside));
  }
}

}  // namespace qwick::cli
