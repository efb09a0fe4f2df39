#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <string_view>

namespace adsm::compare {

namespace json = boost::json;

// With U+FFFD for what is not UTF-8.
std::string validText(std::string_view bytes);

// These follow a JSON pointer, and give null, 0 or "" if nothing is there.
const json::value& lookUp(const json::value& root, std::string_view pointer);
double numberAt(const json::value& root, std::string_view pointer);
std::string textAt(const json::value& root, std::string_view pointer);

}  // namespace adsm::compare
