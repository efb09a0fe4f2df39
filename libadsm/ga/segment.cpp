#include "libadsm/ga/segment.hpp"

#include <map>
#include <shared_mutex>

namespace adsm::ga {
namespace {

struct Registry {
  std::shared_mutex mutex;
  std::map<const void*, Segment*> byEnd;
};
Registry& registry = *new Registry;

std::atomic<bool> metADevice = false;

}  // namespace

Segment::Segment(std::byte* data, long bytes, Gate& gate) : data_(data), bytes_(bytes), gate_(gate) {
  // Without a view the gate stays closed, which is only slower.
  if (adsmExport(&handle_, data) == adsmSuccess) adsmImport(reinterpret_cast<void**>(&view_), &handle_);
  lend();
  const std::lock_guard lock(registry.mutex);
  registry.byEnd.emplace(data + bytes, this);
}

Segment::~Segment() {
  {
    const std::lock_guard lock(registry.mutex);
    registry.byEnd.erase(data_ + bytes_);
  }
  ending_ = true;
  check(adsmFree(data_));
  if (view_ != nullptr) check(adsmImportClose(view_, &handle_));
}

bool Segment::anyHasMetADevice() {
  return metADevice;
}

Segment* Segment::holding(const void* address) {
  const std::shared_lock lock(registry.mutex);
  const auto found = registry.byEnd.upper_bound(address);
  return found != registry.byEnd.end() && found->second->data_ <= address ? found->second : nullptr;
}

int Segment::onLoan(void* self, int access) {
  Segment& segment = *static_cast<Segment*>(self);
  if (access != 0) {
    segment.gate_.open(static_cast<adsmAccess_t>(access));
    return 0;
  }
  segment.expose();
  if (!segment.ending_) metADevice = true;
  return segment.gate_.close() ? 1 : 0;
}

void Segment::lend() {
  if (view_ == nullptr || gate_.allows(adsmAccessWrite)) return;
  if (const std::unique_lock lock(changing_, std::try_to_lock); lock) check(adsmLend(data_, onLoan, this));
}

bool Segment::serveOnHost(const Action& action, const Shape& shape, Offsets list, std::byte* packed) {
  if (!gate_.enter(action.access())) return false;
  perform(action, view_, shape, list, packed, &gate_);
  gate_.leave();
  return true;
}

void Segment::serve(const Action& action, const Shape& shape, Offsets list, std::byte* packed) {
  if (serveOnHost(action, shape, list, packed)) return;
  const std::vector<adsmSpan> spans = spansOf(data_, shape, list);
  if (action.verb == Verb::get) return check(adsmHostRead(packed, spans.data(), spans.size()));

  const std::lock_guard lock(changing_);
  if (serveOnHost(action, shape, list, packed)) return;
  expose();
  if (action.verb == Verb::put) return check(adsmHostWrite(spans.data(), spans.size(), packed));

  // A list may name an element twice, and all its updates must go to one copy: the first.
  std::vector<long> copies;
  std::map<long, long> firstCopies;
  std::vector<adsmSpan> distinct;
  for (std::size_t index = 0; index < list.size(); ++index) {
    const auto [copy, isNew] = firstCopies.try_emplace(list[index], std::ssize(distinct) * shape.run);
    if (isNew) distinct.push_back(spans[index]);
    copies.push_back(copy->second);
  }
  const std::vector<adsmSpan>& changed = list.empty() ? spans : distinct;
  const Staging values(std::ssize(changed) * shape.run);
  check(adsmHostRead(values.data(), changed.data(), changed.size()));
  perform(action, values.data(), Shape{0, shape.bytes()}, copies, packed, nullptr);
  check(adsmHostWrite(changed.data(), changed.size(), values.data()));
}

Segment::Residence Segment::residence() const {
  if (isBlank()) return {};
  if (gate_.allows(adsmAccessWrite)) return {.host = bytes_};
  adsmMemoryUse use{.size = sizeof use};
  check(adsmGetMemoryUse(&use, data_));
  long onDevices = 0;
  for (const adsmMemoryAmount& amount : use.devices) onDevices += static_cast<long>(amount.bytes);
  return {static_cast<long>(use.host.bytes), std::min(onDevices, bytes_)};
}

}  // namespace adsm::ga
