#include "tests/partition/windowed_device.hpp"

#include <numeric>

namespace adsm::test {
namespace {

constexpr std::uint64_t arenaBegin = 0x3000'0000'0000, arenaSize = 1 << 20, margin = 4096;

std::uint64_t addressOf(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

void initialise(std::byte* storage, const ptx::Variable& variable,
                const std::vector<std::uint64_t>& addresses,
                std::uint64_t (*functionAddress)(std::uint32_t)) {
  std::ranges::copy(std::as_bytes(std::span(variable.initialValue)), storage);
  for (const ptx::Relocation& relocation : variable.relocations) {
    const ptx::Operand& target = relocation.target;
    std::uint64_t address = target.kind == ptx::Operand::Kind::function
                                ? functionAddress(target.index)
                                : addresses[target.index] + target.value;
    if (relocation.byte >= 0) address >>= 8 * relocation.byte;
    std::memcpy(storage + relocation.offset, &address, relocation.byte < 0 ? sizeof address : 1);
  }
}

}  // namespace

WindowedDevice::WindowedDevice(ptx::Module module)
    : module_(std::move(module)), window_(arenaSize), used_(margin) {
  for (std::uint32_t index = 0; index < module_.variables.size(); ++index) {
    homes_.push_back(partition::livesInArena(module_, index) ? reserve(module_.variables[index].size) : 0);
  }
  for (std::uint32_t index = 0; index < homes_.size(); ++index) {
    if (homes_[index] != 0)
      initialise(inWindow(homes_[index]), module_.variables[index], homes_, partition::functionAddress);
  }
}

std::uint64_t WindowedDevice::reserve(std::uint64_t size) {
  const std::uint64_t address = arenaBegin + used_;
  used_ += (size / 256 + 2) * 256;
  if (used_ > arenaSize) throw std::length_error("the test's arena is full");
  return address;
}

std::byte* WindowedDevice::inWindow(std::uint64_t address) {
  return &window_.at(address - arenaBegin);
}

WindowedDevice::Loaded& WindowedDevice::load(const Launch& launch) {
  Loaded& loaded = loaded_[{launch.kernel, launch.bounds.size()}];
  if (loaded.kernel) return loaded;

  const std::uint32_t kernel = module_.findFunction(launch.kernel).value();
  std::vector<std::uint32_t> slots(launch.bounds.size());
  std::iota(slots.begin(), slots.end(), 0);
  std::vector<partition::RangeCheck> checks;
  const std::vector<ptx::Instruction>& body = module_.functions[kernel].body;
  for (std::uint32_t position = 0; position < body.size() && !slots.empty(); ++position) {
    if (partition::isCheckable(body[position])) checks.push_back({{kernel, position}, slots});
  }
  loaded.rewritten = partition::rewrite(module_, kernel, checks);
  loaded.module = std::make_shared<const ptx::Module>(ptx::parse(loaded.rewritten.ptx));
  loaded.function = loaded.module->findFunction(launch.kernel).value();
  loaded.kernel = std::make_unique<vgpu::Kernel>(loaded.module, loaded.function, false);
  for (const ptx::Variable& variable : loaded.module->variables) {
    std::byte* const storage = loaded.storage.emplace_back(variable.size).data();
    loaded.addresses.push_back(addressOf(storage));
    initialise(storage, variable, loaded.addresses, vgpu::functionAddress);
  }
  return loaded;
}

void WindowedDevice::fillEnvironmentAndConstants(Loaded& loaded) {
  const auto storageOf = [&](std::string_view name) -> auto& {
    return loaded.storage[loaded.module->findVariable(name).value()];
  };
  const partition::Environment environment{arenaBegin, arenaSize, addressOf(window_.data()) - arenaBegin,
                                           addressOf(&missReport_), tag};
  std::byte* next = std::ranges::copy(std::as_bytes(std::span(&environment, 1)),
                                      storageOf(partition::environmentName).data())
                        .out;
  for (const std::uint32_t index : loaded.rewritten.variables) {
    next = std::ranges::copy(std::as_bytes(std::span(&homes_[index], 1)), next).out;
  }
  for (const std::uint32_t index : loaded.rewritten.constants) {
    const ptx::Variable& constant = module_.variables[index];
    std::copy_n(inWindow(homes_[index]), constant.size, storageOf(constant.name).data());
  }
}

std::string WindowedDevice::runWith(const Launch& launch,
                                    const std::vector<std::span<const std::byte>>& arguments) {
  Loaded& loaded = load(launch);
  fillEnvironmentAndConstants(loaded);
  const ptx::ParameterLayout layout = ptx::parameterLayout(loaded.module->functions[loaded.function]);
  if (layout.slots.size() != arguments.size() + 1) throw std::invalid_argument("wrong number of arguments");
  std::vector<std::byte> packed(layout.size);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index].size() != layout.slots[index].size)
      throw std::invalid_argument("an argument has the wrong size");
    std::ranges::copy(arguments[index], &packed[layout.slots[index].offset]);
  }
  const partition::SubGrid subGrid = launch.subGrid.value_or(partition::SubGrid{{0, 0, 0}, launch.grid});
  std::byte* const bounds =
      std::ranges::copy(std::as_bytes(std::span(&subGrid, 1)), &packed[layout.slots.back().offset]).out;
  // A kernel with nothing to check has no room for them.
  if (layout.slots.back().size > sizeof subGrid)
    std::ranges::copy(std::as_bytes(std::span(launch.bounds)), bounds);

  missReport_ = {};
  const auto failure = loaded.kernel->run(
      {.grid = launch.grid, .block = launch.block, .arguments = packed, .variables = loaded.addresses});
  return failure ? failure->message : "";
}

}  // namespace adsm::test
