// The compiled half of Boost.JSON, and the few helpers on top of it.
#include <boost/json/src.hpp>
#include <boost/nowide/utf/convert.hpp>

#include "apps/compare/json.hpp"

namespace adsm::compare {

std::string validText(std::string_view bytes) {
  return boost::nowide::utf::convert_string<char>(bytes.data(), bytes.data() + bytes.size());
}

const json::value& lookUp(const json::value& root, std::string_view pointer) {
  static const json::value null;
  std::error_code ignored;
  const json::value* found = root.find_pointer(pointer, ignored);
  return found != nullptr ? *found : null;
}

double numberAt(const json::value& root, std::string_view pointer) {
  const json::value& found = lookUp(root, pointer);
  return found.is_number() ? found.to_number<double>() : 0;
}

std::string textAt(const json::value& root, std::string_view pointer) {
  const json::string* text = lookUp(root, pointer).if_string();
  return text != nullptr ? std::string(*text) : "";
}

}  // namespace adsm::compare
