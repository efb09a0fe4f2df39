#include "libadsm/opencl/compiler/binary.hpp"

#include <cstdint>
#include <cstring>

#include "os/disk_cache.hpp"

namespace adsm::opencl {
namespace {

// The number changes with the fields below, and with what a kernel expects of a launch.
constexpr const char* format = "adsm OpenCL binary 1\n";

// The one list of the fields, for writing and for reading.
void visitFields(auto& binary, auto& archive) {
  archive(binary.type, binary.code, binary.log);
  archive.count(binary.kernels);
  for (auto& kernel : binary.kernels) {
    archive(kernel.name, kernel.attributes, kernel.requiredGroup[0], kernel.requiredGroup[1],
            kernel.requiredGroup[2], kernel.localBytes, kernel.privateBytes, kernel.prints);
    archive.count(kernel.parameters);
    for (auto& parameter : kernel.parameters) {
      archive(parameter.name, parameter.type, parameter.space, parameter.qualifiers, parameter.bytes,
              parameter.alignment);
    }
  }
}

struct Writer {
  std::string bytes = format;

  void put(std::uint64_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  void count(const auto& list) { put(list.size()); }
  void operator()(const auto&... fields) { (put(fields), ...); }
};

struct Reader {
  std::string_view rest;

  std::string_view take(std::uint64_t bytes) {
    require(bytes <= rest.size());
    const std::string_view taken = rest.substr(0, bytes);
    rest.remove_prefix(bytes);
    return taken;
  }
  std::uint64_t number() {
    std::uint64_t value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  void get(std::integral auto& field) { field = number(); }
  void get(std::string& field) { field = take(number()); }
  void count(auto& list) {
    const std::uint64_t size = number();
    require(size <= rest.size() / sizeof size);
    list.resize(size);
  }
  void operator()(auto&... fields) { (get(fields), ...); }
};

}  // namespace

std::string Binary::bytes() const {
  Writer writer;
  visitFields(*this, writer);
  return os::sealed(std::move(writer.bytes), format);
}

std::optional<Binary> Binary::read(std::string_view bytes) try {
  Reader reader{os::unsealed(bytes, format).value_or("")};
  require(reader.take(std::strlen(format)) == format);
  Binary binary;
  visitFields(binary, reader);
  require(reader.rest.empty() && binary.type != CL_PROGRAM_BINARY_TYPE_NONE);
  return binary;
} catch (const Failure&) {
  return std::nullopt;
}

}  // namespace adsm::opencl
