#include "libadsm/trace/json.hpp"

#include <fmt/format.h>

#include <boost/nowide/utf/convert.hpp>

namespace adsm::trace {

std::string jsonString(std::string_view text) {
  std::string json = "\"";
  for (const char byte : boost::nowide::utf::convert_string<char>(text.begin(), text.end())) {
    if (byte == '"' || byte == '\\') json += '\\';
    json += static_cast<unsigned char>(byte) < ' ' ? fmt::format("\\u{:04x}", static_cast<int>(byte))
                                                   : std::string(1, byte);
  }
  return json + '"';
}

}  // namespace adsm::trace
