// Keeps what compilers make on disk, for later processes. docs/virtual-gpus.md describes the folder. Any
// thread may call any of it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace adsm::os {

std::string digestOf(std::string_view bytes);  // 32 hexadecimal digits

std::string contentsOf(const std::filesystem::path& file);                  // empty if it cannot be read
void writeFile(const std::filesystem::path& file, std::string_view bytes);  // throws std::runtime_error

// The bytes, then a digest of them and of `name`.
std::string sealed(std::string bytes, const std::string& name);
// The bytes again; nothing if they were cut off, changed or sealed under another name.
std::optional<std::string_view> unsealed(std::string_view bytes, const std::string& name);

enum class EntryKind : bool { sharedObject, data };

// Is given a private folder for its work, and returns an entry's bytes. If it throws, nothing is kept.
using MakeEntry = std::function<std::string(const std::filesystem::path& scratch)>;
// Is given those bytes, and a file that starts with them. If it throws a std::runtime_error for an old entry,
// it is given a new one.
using UseEntry = std::function<void(std::string_view bytes, const std::filesystem::path& file)>;

// `key` is all that the entry depends on.
void useCached(std::string_view key, EntryKind kind, const MakeEntry& make, const UseEntry& use);

// Where scratch folders go.
std::filesystem::path scratchRoot();

}  // namespace adsm::os
