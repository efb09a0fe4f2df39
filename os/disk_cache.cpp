#include "os/disk_cache.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

#include "os/private_folder.hpp"

namespace adsm::os {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t cacheBytes = 256 << 20;
constexpr std::size_t digestBytes = 32;
constexpr const char* sharedObjectSuffix = ".so";
constexpr const char* dataSuffix = ".data";

// The folders that may hold the cache, best first. The last ones serve users whose home cannot.
std::vector<fs::path> cacheFolders() {
  std::vector<fs::path> folders;
  const auto add = [&](const char* root, const std::string& name) {
    if (root != nullptr && fs::path(root).is_absolute()) folders.push_back(fs::path(root) / name);
  };
  const std::string temporaryName = "adsm-" + std::to_string(userId());
  add(std::getenv("XDG_CACHE_HOME"), "adsm");
  add(std::getenv("HOME"), ".cache/adsm");
  add(std::getenv("TMPDIR"), temporaryName);
  add("/tmp", temporaryName);
  return folders;
}

// Removes what killed processes left behind and, past the limit, the oldest entries. A process that has
// loaded one keeps it.
void tidy(const fs::path& folder) {
  std::vector<std::tuple<fs::file_time_type, std::uintmax_t, fs::path>> entries;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::file_time_type written = entry.last_write_time(error);
    if (error) continue;
    if (entry.path().extension() == sharedObjectSuffix || entry.path().extension() == dataSuffix) {
      const std::uintmax_t bytes = entry.file_size(error);
      if (!error) entries.emplace_back(written, bytes, entry.path());
    } else if (entry.path().filename().string().starts_with("adsm-") &&
               fs::file_time_type::clock::now() - written > std::chrono::days(1)) {
      fs::remove_all(entry.path(), error);
    }
  }
  std::ranges::sort(entries, std::greater());
  std::uintmax_t total = 0;
  for (const auto& [written, bytes, path] : entries) {
    total += bytes;
    if (total > cacheBytes) fs::remove(path, error);
  }
}

std::optional<fs::path> findCache() {
  for (const fs::path& folder : cacheFolders()) {
    if (makePrivateFolder(folder)) return folder;
  }
  return std::nullopt;
}

// The loader would crash on a shared object that was cut off.
bool useIfWhole(const fs::path& entry, const UseEntry& use) try {
  const std::string contents = contentsOf(entry);
  const std::optional<std::string_view> bytes = unsealed(contents, entry.filename());
  if (bytes) use(*bytes, entry);
  return bytes.has_value();
} catch (const std::runtime_error&) {
  return false;  // another process may just have removed it
}

}  // namespace

std::string digestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  char text[digestBytes + 1];
  std::snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
  return text;
}

std::string contentsOf(const fs::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(contents).str();
}

void writeFile(const fs::path& file, std::string_view bytes) {
  if (!(std::ofstream(file, std::ios::binary) << bytes << std::flush))
    throw std::runtime_error("cannot write " + file.string());
}

std::string sealed(std::string bytes, const std::string& name) {
  bytes += digestOf(digestOf(bytes) + name);
  return bytes;
}

std::optional<std::string_view> unsealed(std::string_view bytes, const std::string& name) {
  if (bytes.size() < digestBytes) return std::nullopt;
  const std::string_view content = bytes.substr(0, bytes.size() - digestBytes);
  return bytes.ends_with(digestOf(digestOf(content) + name)) ? std::optional(content) : std::nullopt;
}

void useCached(std::string_view key, EntryKind kind, const MakeEntry& make, const UseEntry& use) {
  const std::string name = digestOf(key) + (kind == EntryKind::data ? dataSuffix : sharedObjectSuffix);
  const std::optional<fs::path> cache = findCache();
  if (cache && useIfWhole(*cache / name, use)) return;
  if (cache) tidy(*cache);

  const ScratchFolder scratch(cache.value_or("/tmp"));
  const std::string bytes = make(scratch.path());
  const fs::path file = scratch.path() / name;
  writeFile(file, sealed(bytes, name));
  use(bytes, file);
  // Processes that race each put a whole file in place.
  if (cache) fs::rename(file, *cache / name);
}

fs::path scratchRoot() {
  return findCache().value_or("/tmp");
}

}  // namespace adsm::os
