// A program's options, checked against the specification's list. Nothing else reaches the compiler.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace adsm::opencl {

// A build that failed.
struct BuildFailure {
  enum class Cause : char { options, code, noCompiler };
  Cause cause;
  std::string log;
};

struct Options {
  enum class Stage : char { compile, link, build };

  std::vector<std::string> flags;    // for clang, each a whole word
  std::vector<std::string> folders;  // to search for headers; absolute
  std::string language = "CL1.2";
  bool createsLibrary = false, keepsLines = false;

  static Options parse(std::string_view text, Stage stage);  // throws BuildFailure
};

}  // namespace adsm::opencl
