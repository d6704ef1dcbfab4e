// Keeps other users out of files, which on Windows takes access control lists.

#include "base/os/windows/win32.h"
// These need windows.h first.
#include <aclapi.h>
#include <sddl.h>

#include <array>
#include <random>
#include <vector>

#include "base/error.h"
#include "base/os/access_rights.h"
#include "base/os/folders.h"

namespace qwick {
namespace {

namespace fs = std::filesystem;
using SecurityDescriptor = std::unique_ptr<void, FreeLocal>;

// Holds the process's user, or the owner that its new files get, which for an administrator is a group.
class Identity {
 public:
  explicit Identity(TOKEN_INFORMATION_CLASS which) {
    HANDLE token = nullptr;
    OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token);
    const OwnedHandle owned(token);
    DWORD size = 0;
    if (GetTokenInformation(token, which, static_cast<void*>(record_.data()), sizeof(record_), &size) == 0) {
      fail(ErrorKind::kIo, "cannot tell who this user is: {}", last_error().message());
    }
  }
  Identity(const Identity&) = delete;
  Identity& operator=(const Identity&) = delete;

  // Both kinds of record begin with a pointer to the identifier.
  PSID sid() const { return record_[0]; }

 private:
  std::array<PSID, (sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE) / sizeof(PSID) + 1> record_{};
};

// Gives all rights to this user, inherits none, and passes the same on to what a folder holds.
SecurityDescriptor for_this_user_only(const fs::path& path) {
  wchar_t* user = nullptr;
  if (ConvertSidToStringSidW(Identity(TokenUser).sid(), &user) == 0) fail_to("protect", path, last_error());
  const std::unique_ptr<wchar_t, FreeLocal> owned(user);
  const std::wstring rules = L"D:P(A;OICI;FA;;;" + std::wstring(user) + L")";
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  if (ConvertStringSecurityDescriptorToSecurityDescriptorW(rules.c_str(), SDDL_REVISION_1, &descriptor, nullptr) == 0) {
    fail_to("protect", path, last_error());
  }
  return SecurityDescriptor(descriptor);
}

// FAT and exFAT have neither owners nor rights, so all that is on them is anyone's.
bool has_access_rights(HANDLE handle) {
  DWORD flags = 0;
  return GetVolumeInformationByHandleW(handle, nullptr, 0, nullptr, nullptr, &flags, nullptr, 0) == 0 ||
         (flags & FILE_PERSISTENT_ACLS) != 0;
}

void keep_others_out(const fs::path& path) {
  const OwnedHandle handle = open_handle(path, READ_CONTROL | WRITE_DAC);
  if (!handle) fail_to("protect", path, last_error());
  if (!has_access_rights(handle.get())) return;
  if (SetKernelObjectSecurity(handle.get(), DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
                              for_this_user_only(path).get()) == 0) {
    fail_to("protect", path, last_error());
  }
}

bool is_this_users(const fs::path& path) {
  const OwnedHandle handle = open_handle(path, READ_CONTROL);
  if (!handle) return false;
  if (!has_access_rights(handle.get())) return true;
  PSID owner = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  GetSecurityInfo(handle.get(), SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION, &owner, nullptr, nullptr, nullptr,
                  &descriptor);
  const SecurityDescriptor owned(descriptor);
  return owner != nullptr &&
         (EqualSid(owner, Identity(TokenUser).sid()) != 0 || EqualSid(owner, Identity(TokenOwner).sid()) != 0);
}

// Returns false if the name is taken.
bool create_private_folder(const fs::path& path) {
  const SecurityDescriptor descriptor = for_this_user_only(path);
  SECURITY_ATTRIBUTES attributes = {.nLength = sizeof(attributes), .lpSecurityDescriptor = descriptor.get()};
  if (CreateDirectoryW(path.c_str(), &attributes) != 0) return true;
  if (GetLastError() != ERROR_ALREADY_EXISTS) fail_to("create the folder", path, last_error());
  return false;
}

}  // namespace

void File::make_private() { keep_others_out(path_); }

ScratchFolder::ScratchFolder() {
  const fs::path parent = with_file_errors([] { return fs::temp_directory_path(); });
  do {
    path_ = parent / fmt::format("qwick-{:08x}", std::random_device()());
  } while (!create_private_folder(path_));
}

void copy_access_rights(const fs::path& from, const fs::path& to) {
  DWORD size = 0;
  GetFileSecurityW(from.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> descriptor(size);
  if (GetFileSecurityW(from.c_str(), DACL_SECURITY_INFORMATION, descriptor.data(), size, &size) == 0) return;
  SetFileSecurityW(to.c_str(), DACL_SECURITY_INFORMATION, descriptor.data());
}

void make_private_folder(const fs::path& path) {
  const fs::path parent = path.parent_path();
  const bool is_parent_new = !is_present(parent);
  make_folders(parent);
  if (is_parent_new) keep_others_out(parent);
  if (create_private_folder(path)) return;
  if (std::error_code ignored; is_link(path) || !fs::is_directory(path, ignored) || !is_this_users(path)) {
    fail(ErrorKind::kIo, "{} is not a folder of this user's own; remove it, or choose another place", path);
  }
  keep_others_out(path);
}

}  // namespace qwick
