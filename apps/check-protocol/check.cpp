#include "apps/check-protocol/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include "apps/check-protocol/generator.hpp"
#include "apps/check-protocol/shrink.hpp"
#include "apps/cli/probes.hpp"
#include "apps/cli/progress.hpp"
#include "libadsm/runtime/plug_in.hpp"
#include "libadsm/runtime/settings.hpp"
#include "os/command.hpp"
#include "os/private_folder.hpp"
#include "os/process.hpp"

namespace adsm::check {
namespace {

constexpr double mostShrinkingSeconds = 120, leastPatienceSeconds = 0.5;

struct Verdict {
  enum class Kind : std::uint8_t { agrees, wrongByte, error, crash, hang, unknown };
  Kind kind;
  std::string text;
  double seconds = 0;
};

void writeFile(const std::filesystem::path& file, const std::string& text) {
  if (!(std::ofstream(file) << text << std::flush))
    throw std::runtime_error(fmt::format("cannot write {}: {}", file.string(), std::strerror(errno)));
}

std::string shellWord(const std::string& word) {
  const auto isPlain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::strchr("/._-+", letter) != nullptr;
  };
  if (std::ranges::all_of(word, isPlain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const char letter : lines) (text += text.empty() || text.back() == '\n' ? "    " : "") += letter;
  return text.empty() || text.back() == '\n' ? text : text + "\n";
}

// Of twenty programs, two have threads, one is short of memory, and one is large. Many devices take long, so
// three in four have at most four.
Program programOf(std::uint64_t seed) {
  const std::uint64_t place = seed % 20;
  const Shape shape = place % 10 == 7 ? Shape::threaded
                      : place == 13   ? Shape::shortOfMemory
                      : place == 19   ? Shape::large
                                      : Shape::plain;
  return generate(shape, seed, seed % 4 == 0 ? seed / 4 : 16 * seed + (seed + seed / 4) % 4);
}

class Checker {
 public:
  Checker(const Options& options, std::filesystem::path runner)
      : options_(options), runner_(std::move(runner)) {
    std::vector<std::string> warnings;
    protocol_ = runtime::parseSettings({{"ADSM_PROTOCOL", options.protocol}}, warnings).protocol;
    if (runtime::isPlugIn(protocol_)) cli::requirePlugIn(supervisor_, protocol_);
    // A program states all its settings, so that it fails anywhere.
    for (const auto& [name, value] : os::environmentStartingWith("ADSM_")) unsetenv(name.c_str());
  }

  int replay() {
    Program program = readProgram(options_.replayFile);
    std::vector<std::string> warnings;
    runtime::parseSettings(program.settings, warnings);
    if (!warnings.empty()) throw std::runtime_error(warnings.front());
    program.settings.erase("ADSM_PROTOCOL");
    const Verdict verdict = run(program, protocol_, options_.timeoutSeconds);
    fmt::print("{} {} {}: {}", protocol_, verdict.kind == Verdict::Kind::agrees ? "passes" : "fails",
               options_.replayFile, verdict.text);
    return statusAfter(verdict);
  }

  int search() {
    std::size_t steps = 0;
    for (int index = 0; index < options_.programs; ++index) {
      const std::uint64_t seed = options_.seed + index;
      progress_.show(index, options_.programs, "programs");
      const Program program = programOf(seed);
      const Verdict verdict = run(program, protocol_, options_.timeoutSeconds);
      steps += program.stepCount();
      if (verdict.kind == Verdict::Kind::agrees) continue;
      progress_.clear();
      if (verdict.kind == Verdict::Kind::unknown) {
        fmt::print("{} passed {} programs before the interrupt\n", protocol_, index);
      } else {
        report(seed, program, verdict);
      }
      return statusAfter(verdict);
    }
    progress_.clear();
    fmt::print("{} passes {} random programs of {} steps in all: {}", protocol_, options_.programs, steps,
               agreement);
    return 0;
  }

 private:
  int statusAfter(const Verdict& verdict) {
    if (supervisor_.interruption() != 0) return 128 + supervisor_.interruption();
    return verdict.kind == Verdict::Kind::agrees ? 0 : 1;
  }

  Verdict run(const Program& program, const std::string& protocol, double timeoutSeconds) {
    using enum Verdict::Kind;
    const std::filesystem::path file = scratch_.path() / "program";
    writeFile(file, textOf(program));
    bool hasBeaten = false;
    const os::Outcome outcome = supervisor_.run(
        {.body = [&]() -> int {
           os::forbidCoreDumps();
           setenv("ADSM_PROTOCOL", protocol.c_str(), 1);
           os::replaceProcess({runner_, file});
         },
         .timeoutSeconds = timeoutSeconds,
         .onOutput =
             [&](std::string_view text) { hasBeaten |= text.find(heartbeat) != std::string_view::npos; },
         .hasAdvanced = [&] { return std::exchange(hasBeaten, false); }});
    const std::string errors =
        outcome.errors + (outcome.errors.empty() || outcome.errors.ends_with('\n') ? "" : "\n");
    if (outcome.kind == os::Outcome::Kind::interrupted) return {unknown, "interrupted\n"};
    if (outcome.kind == os::Outcome::Kind::timedOut)
      return {hang, fmt::format("it hangs: a step does not end within {:g} s\n{}", timeoutSeconds, errors)};
    if (outcome.kind == os::Outcome::Kind::signalled)
      return {crash, "it crashes with " + outcome.describe() + "\n" + errors};
    if (outcome.code == 0 && errors.find(agreement) != std::string::npos)
      return {agrees, agreement, outcome.seconds};
    if (outcome.code != disagreementStatus)
      return {crash, "it ends early, with " + outcome.describe() + "\n" + errors};
    return {errors.find("wrong byte") != std::string::npos ? wrongByte : error, errors};
  }

  // Waiting out each hang would take long. A sound protocol's run tells how long is enough, and compiles the
  // kernels.
  Verdict runForShrinking(const Program& program, Verdict::Kind sought) {
    double patience = options_.timeoutSeconds;
    if (sought == Verdict::Kind::hang) {
      const Verdict sound = run(program, "lazy", patience);
      patience = std::min(patience, leastPatienceSeconds + 5 * sound.seconds);
    }
    return run(program, protocol_, patience);
  }

  void report(std::uint64_t seed, const Program& failing, const Verdict& first) {
    fmt::print("{} fails the random program of seed {}, which has {} steps.\n", protocol_, seed,
               failing.stepCount());
    std::fflush(stdout);
    const auto deadline =
        std::chrono::steady_clock::now() + std::chrono::duration<double>(mostShrinkingSeconds);
    bool isCutShort = false;
    std::size_t left = failing.stepCount();
    Verdict verdict = first;
    Program shortest = shrunk(failing, [&](const Program& candidate) {
      isCutShort |= std::chrono::steady_clock::now() > deadline || supervisor_.interruption() != 0;
      if (isCutShort) return false;
      progress_.show(failing.stepCount() - left, failing.stepCount(), "steps removed");
      const Verdict found = runForShrinking(candidate, first.kind);
      if (found.kind != first.kind) return false;
      verdict = found;
      left = candidate.stepCount();
      return true;
    });
    const double patience = std::min(options_.timeoutSeconds, 10 * leastPatienceSeconds);
    const Verdict again =
        run(shortest, protocol_, first.kind == Verdict::Kind::hang ? patience : options_.timeoutSeconds);
    if (again.kind == first.kind) verdict = again;
    // It may have been no more than slow.
    if (again.kind == Verdict::Kind::agrees && first.kind == Verdict::Kind::hang)
      shortest = failing, verdict = first;
    progress_.clear();

    fmt::print("The shortest failing program{} has {} step{}:\n\n{}\n{}\n", isCutShort ? " so far" : "",
               shortest.stepCount(), shortest.stepCount() == 1 ? "" : "s", indented(textOf(shortest)),
               verdict.text);
    if (again.kind == Verdict::Kind::agrees) fmt::print("It does not fail in every run.\n");
    const char* other = protocol_ == "lazy" ? "batch" : "lazy";
    if (run(shortest, other, options_.timeoutSeconds).kind == first.kind)
      fmt::print("It fails under {} too, so the fault is adsm's or this machine's, and not the protocol's.\n",
                 other);
    const std::string file = options_.saveFile.empty() ? "FILE" : shellWord(options_.saveFile),
                      name = shellWord(protocol_);
    if (!options_.saveFile.empty()) writeFile(options_.saveFile, textOf(shortest));
    fmt::print(
        "To run it again{}:\n"
        "    adsm check-protocol {} --replay {}\n"
        "To find it again:\n"
        "    adsm check-protocol {} --seed {} --programs 1\n",
        options_.saveFile.empty() ? ", put those lines in a FILE (as --save FILE does)" : "", name, file,
        name, seed);
  }

  const Options& options_;
  std::filesystem::path runner_;
  std::string protocol_;
  os::Supervisor supervisor_;
  os::ScratchFolder scratch_{os::temporaryFolder()};
  cli::Progress progress_;
};

}  // namespace

int checkProtocol(const Options& options, const std::filesystem::path& runner) {
  if (!exists(runner)) throw std::runtime_error(runner.string() + " is missing; install adsm again");
  Checker checker(options, runner);
  return options.replayFile.empty() ? checker.search() : checker.replay();
}

}  // namespace adsm::check
