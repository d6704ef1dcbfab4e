#include "base/os/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/os/access_rights.h"
#include "base/os/file_stamp.h"
#include "base/os/linux/posix.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;

struct stat status_of(const File& file) {
  struct stat status{};
  if (fstat(descriptor_of(file), &status) != 0) fail_to("examine", file.path(), last_error());
  return status;
}

std::int64_t nanoseconds(const timespec& time) { return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec; }

}  // namespace

// O_NONBLOCK keeps the open of a named pipe from hanging, and does nothing to a regular file.
File::File(fs::path path, Access access)
    : path_(std::move(path)),
      handle_(
          open(path_.c_str(), (access == Access::kRead ? O_RDONLY : O_RDWR | O_CREAT) | O_CLOEXEC | O_NONBLOCK, 0666)) {
  if (handle_ == kNoHandle) fail_to("open", path_, last_error());
}

File::~File() {
  if (handle_ != kNoHandle) close(descriptor_of(*this));
}

bool File::is_regular() const { return S_ISREG(status_of(*this).st_mode); }

std::uint64_t File::size() const { return status_of(*this).st_size; }

size_t File::read_some(std::uint64_t offset, std::span<std::byte> out) const {
  for (;;) {
    const ssize_t count = pread(descriptor_of(*this), out.data(), out.size(), static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) fail_to("read", path_, last_error());
  }
}

size_t File::write_some(std::uint64_t offset, std::span<const std::byte> bytes) {
  for (;;) {
    const ssize_t count = pwrite(descriptor_of(*this), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count >= 0) return count;
    if (errno != EINTR) fail_to("write", path_, last_error());
  }
}

void File::prefetch(std::uint64_t offset, std::uint64_t size) const {
  posix_fadvise(descriptor_of(*this), static_cast<off_t>(offset), static_cast<off_t>(size), POSIX_FADV_WILLNEED);
}

void File::resize(std::uint64_t size) {
  if (ftruncate(descriptor_of(*this), static_cast<off_t>(size)) != 0) fail_to("write", path_, last_error());
}

void File::make_private() {
  if (fchmod(descriptor_of(*this), S_IRUSR | S_IWUSR) != 0) fail_to("protect", path_, last_error());
}

void File::sync() {
  if (fsync(descriptor_of(*this)) != 0) fail_to("write", path_, last_error());
}

bool File::try_lock() { return flock(descriptor_of(*this), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

void File::lock() {
  while (flock(descriptor_of(*this), LOCK_EX) != 0 && errno == EINTR) {
  }
}

bool File::is_still_at_its_path() const {
  struct stat named{};
  return stat(path_.c_str(), &named) == 0 && named.st_ino == status_of(*this).st_ino;
}

FileStamp stamp_of(const File& file) {
  const struct stat status = status_of(file);
  return {.inode = status.st_ino,
          .size = static_cast<std::uint64_t>(status.st_size),
          .links = status.st_nlink,
          .modified = nanoseconds(status.st_mtim),
          .changed = nanoseconds(status.st_ctim)};
}

ScratchFolder::ScratchFolder() {
  std::string name = with_file_errors([] { return fs::temp_directory_path(); }) / "qwick-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail_to("create the folder", name, last_error());
  path_ = name;
}

void copy_access_rights(const fs::path& from, const fs::path& to) {
  std::error_code error;
  const fs::perms permissions = fs::status(from, error).permissions();
  if (!error) fs::permissions(to, permissions, error);
}

void make_private_folder(const fs::path& path) {
  std::error_code ignored;  // a failure shows again below
  if (fs::create_directories(path.parent_path(), ignored)) chmod(path.parent_path().c_str(), S_IRWXU);
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_to("create the folder", path, last_error());
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) fail_to("examine", path, last_error());
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    fail(ErrorKind::kIo, "{} is not a folder of this user's own; remove it, or choose another place", path);
  }
  if (chmod(path.c_str(), S_IRWXU) != 0) fail_to("protect", path, last_error());
}

}  // namespace qwick
