#include "os/private_folder.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace adsm::os {

unsigned userId() {
  return geteuid();
}

bool makePrivateFolder(const std::filesystem::path& folder) {
  const char* name = folder.c_str();
  std::error_code ignored;
  std::filesystem::create_directories(folder.parent_path(), ignored);
  mkdir(name, S_IRWXU);

  // Another user's link could be turned elsewhere after these checks.
  struct stat status = {};
  if (lstat(name, &status) != 0 || status.st_uid != userId()) return false;
  if (stat(name, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != userId()) return false;
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return false;
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 && chmod(name, status.st_mode & S_IRWXU) != 0) return false;
  struct statvfs system = {};
  return access(name, R_OK | W_OK | X_OK) == 0 && statvfs(name, &system) == 0 &&
         (system.f_flag & ST_NOEXEC) == 0;
}

std::filesystem::path temporaryFolder() {
  std::error_code missing;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(missing);
  return missing ? "/tmp" : absolute(folder);
}

ScratchFolder::ScratchFolder(const std::filesystem::path& parent) {
  std::string name = parent / "adsm-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot make a folder in " + parent.string());
  }
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace adsm::os
