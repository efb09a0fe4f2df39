#include <boost/json/serialize.hpp>

#include "apps/compare/reports.hpp"

// The page, with the plotting library and the report's script in it, and a mark where the results go.
extern "C" const char adsmReportPage[];

namespace adsm::compare {

bool canMakeHtml() {
  return adsmReportPage[0] != '\0';
}

std::string htmlOf(const json::value& document) {
  // With no '<' in it, no name can end the element that holds the results.
  std::string results;
  for (const char letter : json::serialize(document)) {
    if (letter == '<') {
      results += "\\u003c";
    } else {
      results += letter;
    }
  }
  constexpr std::string_view mark = "@results@";
  std::string page = adsmReportPage;
  return page.replace(page.find(mark), mark.size(), results);
}

}  // namespace adsm::compare
