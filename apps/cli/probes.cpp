#include "apps/cli/probes.hpp"

#include <fmt/format.h>

#include "libadsm/driver/driver.hpp"
#include "libadsm/runtime/plug_in.hpp"

namespace adsm::cli {
namespace {

constexpr double patienceSeconds = 60;

std::string answerOf(os::Supervisor& supervisor, const std::string& action, std::function<int()> body) {
  std::string answer;
  os::Outcome outcome = supervisor.run({.body = std::move(body),
                                        .timeoutSeconds = patienceSeconds,
                                        .onOutput = [&](std::string_view text) { answer += text; }});
  if (outcome.succeeded()) return answer;
  if (outcome.kind != os::Outcome::Kind::exited || !outcome.errors.ends_with('\n'))
    throw std::runtime_error(fmt::format("cannot {}: {}", action, outcome.describe()));
  outcome.errors.pop_back();
  throw std::runtime_error(outcome.errors);
}

}  // namespace

void requirePlugIn(os::Supervisor& supervisor, const std::string& path) {
  answerOf(supervisor, "load the plug-in " + path, [&] {
    runtime::loadPlugIn(path);
    return 0;
  });
}

void requireModel(os::Supervisor& supervisor, const Layout& layout, const std::string& profile) {
  answerOf(supervisor, "load the profile " + profile, [&] {
    driver::Driver::startModel(layout.virtualGpus / "libadsm-vgpu.so", profile);
    return 0;
  });
}

int countRealGpus(os::Supervisor& supervisor) {
  return std::stoi(answerOf(supervisor, "count the GPUs", [] {
    std::string absence;
    int count = 0;
    if (const auto driver = driver::Driver::openNvidia(absence))
      driver->check(driver->DeviceGetCount(&count), "count the GPUs");
    fmt::print("{}", count);
    return 0;
  }));
}

}  // namespace adsm::cli
