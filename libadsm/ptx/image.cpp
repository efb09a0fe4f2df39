#include "libadsm/ptx/image.hpp"

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "libadsm/ptx/limits.hpp"
#include "libadsm/ptx/parser/header.hpp"

namespace adsm::ptx {
namespace {

using Bytes = std::span<const std::byte>;

// Of these layouts NVIDIA documents only the wrapper. The others are as nvcc 13 writes them.
struct Wrapper {
  static constexpr std::uint32_t expectedMagic = 0x466243B1;
  std::uint32_t magic, version;
  const void* container;
  const void* const* units;  // in version 2, up to a null pointer
};

struct ContainerHeader {
  static constexpr std::uint32_t expectedMagic = 0xBA55ED50;
  std::uint32_t magic;
  std::uint16_t version, headerSize;
  std::uint64_t entriesSize;
};

struct EntryHeader {
  static constexpr std::uint16_t ptxKind = 1;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000, oneArchitecture = 0x100000,
                                 oneFamily = 0x200000;
  std::uint16_t kind, version;
  std::uint32_t headerSize;
  std::uint64_t payloadSize;
  std::uint32_t compressedSize, optionsOffset;
  std::uint16_t versionMinor, versionMajor;
  std::uint32_t architecture, nameOffset, nameSize;
  std::uint64_t flags, reserved, uncompressedSize;
};
static_assert(sizeof(ContainerHeader) == 16 && sizeof(EntryHeader) == 64);

// Code for sm_90a runs only there, and code for sm_100f only in its family. Later ones are the closer fit.
enum class Portability : std::uint8_t { forward, family, none };

struct Target {
  unsigned architecture = 0;
  Portability portability = Portability::forward;

  auto operator<=>(const Target&) const = default;
  bool runsOn(unsigned gpu) const {
    if (portability == Portability::none) return gpu == architecture;
    return gpu >= architecture && (portability == Portability::forward || gpu / 10 == architecture / 10);
  }
};

struct Entry {
  EntryHeader header;
  Bytes payload;

  Target target() const {
    if ((header.flags & EntryHeader::oneArchitecture) != 0) return {header.architecture, Portability::none};
    if ((header.flags & EntryHeader::oneFamily) != 0) return {header.architecture, Portability::family};
    return {header.architecture};
  }
};

[[noreturn]] void fail(const std::string& cause) {
  throw FormatError("fat binary: " + cause);
}

// Removes the first `size` bytes and returns them.
Bytes take(Bytes& bytes, std::uint64_t size, const char* what) {
  if (size > bytes.size()) {
    fail(std::string(what) + " is cut off: " + std::to_string(bytes.size()) + " of " + std::to_string(size) +
         " bytes are there");
  }
  const Bytes taken = bytes.first(size);
  bytes = bytes.subspan(size);
  return taken;
}

template <typename Plain>
Plain load(const void* address) {
  Plain plain{};
  std::memcpy(&plain, address, sizeof plain);
  return plain;
}

template <typename Header>
Header takeHeader(Bytes& bytes, const char* what) {
  const auto header = load<Header>(take(bytes, sizeof(Header), what).data());
  if (header.headerSize < sizeof(Header)) fail(std::string(what) + " states a size that is too small");
  take(bytes, header.headerSize - sizeof(Header), what);
  return header;
}

std::string_view textOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool hasMagic(Bytes image, std::uint32_t magic) {
  return image.size() >= sizeof magic && load<std::uint32_t>(image.data()) == magic;
}

bool isCubin(Bytes image) {
  return textOf(image).starts_with(ELFMAG);
}

std::optional<Entry> bestEntry(Bytes image, unsigned architecture) {
  const auto container = takeHeader<ContainerHeader>(image, "the header");
  if (container.version != 1) fail("version " + std::to_string(container.version) + " is not known");
  std::optional<Entry> best;
  for (Bytes rest = take(image, container.entriesSize, "the content"); !rest.empty();) {
    Entry entry{takeHeader<EntryHeader>(rest, "an entry's header")};
    entry.payload = take(rest, entry.header.payloadSize, "an entry");
    if (entry.header.kind != EntryHeader::ptxKind || !entry.target().runsOn(architecture)) continue;
    if (!best || entry.target() > best->target()) best = entry;
  }
  return best;
}

void checkTextSize(std::uint64_t size) {
  if (size > limits::textBytes) {
    fail("the PTX has " + std::to_string(size) + " bytes, past the limit of " +
         std::to_string(limits::textBytes));
  }
}

std::string decompress(Entry entry) {
  const EntryHeader& header = entry.header;
  if ((header.flags & (EntryHeader::zstd | EntryHeader::lz4)) == 0) {
    checkTextSize(entry.payload.size());
    return std::string(textOf(entry.payload));
  }
  checkTextSize(std::max<std::uint64_t>(header.uncompressedSize, header.compressedSize));
  const std::string_view packed = textOf(take(entry.payload, header.compressedSize, "the compressed PTX"));
  // Left uninitialised, so that a size that is a lie costs nothing.
  const auto text = std::make_unique_for_overwrite<char[]>(header.uncompressedSize);
  const std::uint64_t size =
      (header.flags & EntryHeader::zstd) != 0
          ? ZSTD_decompress(text.get(), header.uncompressedSize, packed.data(), packed.size())
          : LZ4_decompress_safe(packed.data(), text.get(), packed.size(), header.uncompressedSize);
  if (size != header.uncompressedSize) fail("the compressed PTX is damaged, or not of its stated size");
  return {text.get(), size};
}

Target targetOfText(std::string_view text) {
  Lexer lexer(text);
  const Module header = parseHeader(lexer);
  if (header.target.ends_with('a')) return {header.architecture(), Portability::none};
  if (header.target.ends_with('f')) return {header.architecture(), Portability::family};
  return {header.architecture()};
}

std::string withoutPadding(std::string text) {
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

}  // namespace

Bytes imageAt(const void* image) {
  const auto* const bytes = static_cast<const std::byte*>(image);
  // No magic number holds a zero byte, so this never reads past a short text.
  const Bytes start(bytes, strnlen(static_cast<const char*>(image), sizeof(std::uint32_t)));
  if (hasMagic(start, Wrapper::expectedMagic)) return unwrap(image).whole;
  if (hasMagic(start, ContainerHeader::expectedMagic)) {
    const auto header = load<ContainerHeader>(image);
    return {bytes, header.headerSize + header.entriesSize};
  }
  if (isCubin(start)) {
    const auto header = load<Elf64_Ehdr>(image);
    return {bytes, std::max(header.e_shoff + header.e_shnum * header.e_shentsize,
                            header.e_phoff + header.e_phnum * header.e_phentsize)};
  }
  return {bytes, std::strlen(static_cast<const char*>(image)) + 1};
}

WrappedImages unwrap(const void* address) {
  const auto wrapper = load<Wrapper>(address);
  if (wrapper.magic != Wrapper::expectedMagic) fail("this is not the wrapper that nvcc writes");
  if (wrapper.version != 1 && wrapper.version != 2)
    fail("wrapper version " + std::to_string(wrapper.version) + " is not known");
  WrappedImages images{imageAt(wrapper.container)};
  if (wrapper.version == 2) {
    for (const void* const* unit = wrapper.units; unit != nullptr && *unit != nullptr; ++unit) {
      images.units.push_back(imageAt(*unit));
    }
  }
  if (images.units.empty()) images.units.push_back(images.whole);
  return images;
}

std::optional<std::string> extractPtx(Bytes image, unsigned architecture) {
  if (isCubin(image)) return std::nullopt;
  if (hasMagic(image, ContainerHeader::expectedMagic)) {
    const std::optional<Entry> entry = bestEntry(image, architecture);
    if (!entry) return std::nullopt;
    return withoutPadding(decompress(*entry));
  }
  if (!targetOfText(textOf(image)).runsOn(architecture)) return std::nullopt;
  return withoutPadding(std::string(textOf(image)));
}

}  // namespace adsm::ptx
