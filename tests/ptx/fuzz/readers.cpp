#include "tests/ptx/fuzz/readers.hpp"

#include <algorithm>

#include "libadsm/partition/rewrite.hpp"
#include "libadsm/ptx/image.hpp"
#include "libadsm/ptx/lazy_module.hpp"

namespace adsm::test {
namespace {

bool accepts(const auto& action) {
  try {
    action();
    return true;
  } catch (const ptx::FormatError&) {
    return false;
  }
}

void rewriteWithEveryCheck(const ptx::Module& module, std::uint32_t kernel) {
  std::vector<partition::RangeCheck> checks;
  const std::vector<ptx::Instruction>& body = module.functions[kernel].body;
  for (std::uint32_t position = 0; position < body.size(); ++position) {
    if (partition::isCheckable(body[position])) checks.push_back({{kernel, position}, {0}});
  }
  partition::rewrite(module, kernel, checks);
}

}  // namespace

bool readPtx(std::string_view input) {
  accepts([&] {
    ptx::LazyModule lazy({std::string(input)});
    for (const ptx::Function& function : lazy.module().functions) lazy.readKernel(std::string(function.name));
  });
  ptx::Module module;
  if (!accepts([&] { module = ptx::parse(input); })) return false;
  // A short text can stand for many megabytes of zeros, and printing those only slows the search.
  constexpr std::size_t longestValue = 1 << 16;
  if (std::ranges::any_of(module.variables, [](const ptx::Variable& variable) {
        return variable.initialValue.size() > longestValue;
      })) {
    return true;
  }

  const std::string printed = ptx::print(module);
  if (ptx::print(ptx::parse(printed)) != printed)
    throw std::logic_error("printing is no fixed point:\n" + printed);
  accepts([&] { ptx::print(ptx::link({module, module})); });
  for (std::uint32_t index = 0; index < module.functions.size(); ++index) {
    if (!module.functions[index].isKernel) continue;
    ptx::reachOf(module, index);
    accepts([&] { rewriteWithEveryCheck(module, index); });
  }
  return true;
}

bool readImage(std::string_view input) {
  return accepts([&] { ptx::extractPtx(std::as_bytes(std::span(input)), 90); });
}

}  // namespace adsm::test
