#include "api/load/conversions.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/file_stamp.h"
#include "base/os/folders.h"
#include "base/sealed_file.h"
#include "calibration/calibrator.h"
#include "formats/convert/convert.h"
#include "formats/reading/source_files.h"
#include "hub/store.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

fs::path record_path(fs::path converted) { return converted.replace_extension(kCheckRecordExtension); }

void remove_superseded(const fs::path& converted) {
  std::error_code ignored;  // It is only wasted space.
  for (const fs::path& path : find_superseded(converted)) remove_file(path, ignored);
}

class Opening {
 public:
  explicit Opening(const ConversionRequest& request)
      : request_(request),
        path_(converted_models_folder(request.store) / to_path(converted_name(request.source, request.quantization))) {}

  Conversion open_users_file() {
    try {
      ModelFile file(request_.source.path);
      if (const std::string state = file.describe_state(); file.has_checksums() && !is_known_to_pass(state)) {
        file.check_weights(pool());
        write_sealed(record_path(path_), state, "");
      }
      remove_superseded(path_);
      return {path_, std::move(file)};
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadModel) throw;
      fail(error.kind(), "{}; copy it again, or convert the original model again", error.what());
    }
  }

  Conversion open_or_convert() {
    const SourceFiles files = list_files(request_.source);
    const std::string source_state = describe_state(files);
    const std::string stored_state = describe_state(std::span(&path_, 1));
    if (std::optional<ModelFile> file = open_if_current(files, source_state)) {
      const bool is_to_be_replaced =
          request_.calibrate ? !is_calibrated(*file) : has_earlier_q4(*file) && has_room_for_another();
      if (!is_to_be_replaced) return {path_, std::move(*file)};
      if (!request_.calibrate) {
        log_notice("converting the model again, once, since q4 has become faster and closer to the original");
      }
      good_for_text_ = std::move(file);
    }
    const bool calibrates = request_.calibrate || replaces_a_calibration();
    if (calibrates && !request_.calibrate) log_notice("calibrating the model again, since its files have changed");
    bool is_source_sound = false;
    try {
      if (request_.before_converting) request_.before_converting();
      is_source_sound = true;
      // That check may take minutes, in which another process may have finished the job.
      if (is_present(path_) && describe_state(std::span(&path_, 1)) != stored_state) return open_or_convert();
      convert(request_.source, request_.quantization, path_, pool(), request_.on_progress, request_.check_fit,
              calibrates ? calibrate_on_cpu(pool()) : nullptr);
    } catch (const Error& error) {
      const bool may_fall_back =
          !request_.calibrate && (is_source_sound ? error.kind() == ErrorKind::kIo : request_.is_download);
      std::optional<Conversion> earlier = may_fall_back ? open_earlier() : std::nullopt;
      if (!earlier) throw;
      log_notice(fmt::format("running the model as it was converted before, since it cannot be converted again: {}",
                             error.what()));
      return std::move(*earlier);
    }
    ModelFile file(path_);
    write_sealed(record_path(path_), source_state + file.describe_state(), "");
    remove_superseded(path_);
    return {path_, std::move(file), damage_};
  }

  std::optional<Conversion> open_if_calibrated() {
    if (!is_calibrated(ModelFile(path_))) return std::nullopt;
    const SourceFiles files = list_files(request_.source);
    std::optional<ModelFile> file = open_if_current(files, describe_state(files));
    if (!file) return std::nullopt;
    return Conversion{path_, std::move(*file)};
  }

 private:
  ThreadPool& pool() { return pool_ ? *pool_ : pool_.emplace(request_.threads); }

  // A read-only or full store must not pay at every start for a conversion that it does not need and cannot finish.
  bool has_room_for_another() const {
    try {
      fs::path probe = path_;
      PartialFile(probe += ".probe", PartialFile::IfAbandoned::kRemove).require_space(File::open_to_read(path_).size());
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  // Whoever has waited for a calibration does not want to lose it to a touched file or a mended template.
  bool replaces_a_calibration() const {
    const auto is_one = [&](const fs::path& path) {
      try {
        return path.extension() == path_.extension() && is_calibrated(ModelFile(path));
      } catch (const Error&) {
        return false;
      }
    };
    return is_one(path_) || std::ranges::any_of(find_superseded(path_), is_one);
  }

  bool is_known_to_pass(const std::string& state) const {
    return request_.checks != Checks::kAll && read_sealed(record_path(path_), state);
  }

  std::optional<ModelFile> open_if_current(const SourceFiles& files, const std::string& source_state) {
    if (!is_present(path_)) return std::nullopt;
    try {
      ModelFile file(path_);
      const std::string state = source_state + file.describe_state();
      if (is_known_to_pass(state)) return file;
      // A file without checksums cannot be matched to its source, so it is converted again, which adds them.
      const layout::SourceChecksums recorded = file.source_checksums();
      const layout::SourceChecksums found = file.has_checksums() ? checksum_source(files, pool()) : recorded;
      if (found.required != recorded.required) return std::nullopt;
      file.check_weights(pool());
      if (file.has_checksums() && found == recorded) {
        write_sealed(record_path(path_), state, "");
        return file;
      }
      good_for_text_ = std::move(file);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kBadModel) throw;
      damage_ = error.what();
      log_notice(damage_ + "; converting the model again");
      // The old file is unusable, and its replacement may need the disk space.
      std::error_code ignored;
      remove_file(path_, ignored);
    }
    return std::nullopt;
  }

  std::optional<Conversion> open_earlier() {
    if (good_for_text_) return Conversion{path_, std::move(*good_for_text_)};
    if (!request_.is_download) return std::nullopt;
    std::vector<fs::path> candidates = find_superseded(path_);
    if (is_present(path_)) candidates.insert(candidates.begin(), path_);
    for (const fs::path& path : candidates) {
      if (path.extension() != path_.extension()) continue;
      ModelFile file(path);
      file.check_weights(pool());
      return Conversion{path, std::move(file)};
    }
    return std::nullopt;
  }

  const ConversionRequest& request_;
  fs::path path_;
  std::optional<ThreadPool> pool_;
  // This conversion can serve text, though it may lack a vision tower or an MTP head that the source has.
  std::optional<ModelFile> good_for_text_;
  std::string damage_;
};

}  // namespace

Conversion open_conversion(const ConversionRequest& request) {
  Opening opening(request);
  return request.source.kind == ModelSource::Kind::kConverted ? opening.open_users_file() : opening.open_or_convert();
}

std::optional<Conversion> find_calibrated(const ConversionRequest& request) {
  try {
    return Opening(request).open_if_calibrated();
  } catch (const Error&) {  // There is no store, or it has no such file that can be read.
    return std::nullopt;
  }
}

}  // namespace qwick
