// Folders for code that this process will load, which nobody else may be able to change.
#pragma once

#include <filesystem>

namespace adsm::os {

unsigned userId();

// Makes it if need be, and closes it to others. False if it is another user's, others could have written to
// it, or it cannot take files that can be loaded.
bool makePrivateFolder(const std::filesystem::path& folder);

std::filesystem::path temporaryFolder();  // $TMPDIR if that is a folder, as an absolute path; else /tmp

// A new private folder, which is removed with all that it holds.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent);  // throws std::system_error
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace adsm::os
