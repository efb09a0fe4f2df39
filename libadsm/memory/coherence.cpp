#include "libadsm/memory/coherence.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "libadsm/memory/ledger.hpp"

namespace adsm::memory {
namespace {

constexpr Place nowhere = host + 1;  // the source of zeros

// Ranges that are to be copied, by the place at their other end.
class Sources {
 public:
  void add(Place from, Range range) {
    auto found = std::find_if(begin(), end(), [from](const auto& source) { return source.first == from; });
    (found != end() ? *found : sources_.emplace_back(from, RangeSet{})).second.append(range);
  }
  std::vector<std::pair<Place, RangeSet>>::iterator begin() { return sources_.begin(); }
  std::vector<std::pair<Place, RangeSet>>::iterator end() { return sources_.end(); }

 private:
  std::vector<std::pair<Place, RangeSet>> sources_;
};

// A peer is preferred to the host, so that read-only data crosses the bus once.
Place bestSource(Holders holders, std::uint32_t peers) {
  if (holders.isNeverWritten()) return nowhere;
  if ((holders.devices() & peers) != 0) return std::countr_zero(holders.devices() & peers);
  return holders.has(host) ? host : std::countr_zero(holders.devices());
}

using Piece = Claim::Notes::Piece;

bool hasStayedInPlace(const Piece& piece) {
  return piece.inPlaceAt == piece.region->holders.version();
}

bool onlyOnHost(Holders holders) {
  return holders == Holders::only(host);
}

}  // namespace

void Coherence::attach(transfer::Machine& machine, std::uint64_t spreadFrom, Counters& counters) {
  std::vector<std::uint64_t> offsets(machine.size());
  for (int device = 0; device < machine.size(); ++device) {
    offsets[device] = windows_.emplace_back(machine, device, arena_.range(), counters).offset();
  }
  engine_.emplace(machine, arena_.viewOffset(), std::move(offsets));
  spreadFrom_ = spreadFrom;
  counters_ = &counters;
  machine_ = &machine;
}

Range Coherence::blocksOf(const Region& region, Range range) const {
  const std::uint64_t base = region.bytes.begin;
  const Range blocks = Range{range.begin - base, range.end - base}.roundedOut(blockBytes_);
  return Range{base + blocks.begin, base + blocks.end} & region.pages();
}

Claim::Notes& Coherence::notesOn(const Claim& claim) {
  Claim::Notes& notes = claim.notes;
  if (notes.directoryVersion == directory_.version() && notes.device == claim.device) return notes;
  notes.pieces.clear();
  directory_.forEach(claim.touched, [&](Region& region, const RangeSet& touched) {
    notes.pieces.push_back({&region, touched, claim.written & region.bytes});
  });
  notes.chunks = chunksFor(claim);
  notes.device = claim.device;
  notes.directoryVersion = directory_.version();
  notes.mappedAt = Claim::Notes::never;
  return notes;
}

bool Coherence::isInPlace(const Claim& claim) {
  const Claim::Notes& notes = notesOn(claim);
  return notes.mappedAt == windows_[claim.device].unmappings() &&
         std::ranges::all_of(notes.pieces, hasStayedInPlace);
}

Conflicts Coherence::prepare(std::span<const Claim> claims, const RangeSet& skipped) {
  if (arena_.followPreloadedHeap()) directory_.advanceVersion();
  if (!std::ranges::all_of(claims, [this](const Claim& claim) { return isInPlace(claim); }))
    bring(claims, skipped);
  deliverTwins(claims);

  // Only now, because one claim's halo may be read from what another is about to write.
  Conflicts conflicts(claims.size());
  for (std::size_t index = 0; index < claims.size(); ++index) {
    const Claim& claim = claims[index];
    for (const Piece& piece : notesOn(claim).pieces) {
      piece.region->uses.collect(claim.device, piece.touched, Access::read, conflicts[index]);
      piece.region->uses.collect(claim.device, piece.written, Access::write, conflicts[index]);
    }
  }
  return conflicts;
}

void Coherence::bring(std::span<const Claim> claims, const RangeSet& skipped) {
  // Memory first: eviction for one claim must not undo what another has been given.
  std::array<RangeSet, ADSM_MAX_DEVICES> chunks;
  for (const Claim& claim : claims) chunks[claim.device] = chunks[claim.device] | notesOn(claim).chunks;
  for (int device = 0; device < machine_->size(); ++device) {
    if (!chunks[device].empty()) back(device, chunks[device]);
  }

  for (const Claim& claim : claims) {
    Claim::Notes& notes = notesOn(claim);
    notes.mappedAt = windows_[claim.device].unmappings();
    for (Piece& piece : notes.pieces) {
      if (hasStayedInPlace(piece)) continue;
      Region& region = *piece.region;
      recallFor(piece);
      restrictHost(region, piece.written, Protection::none);
      const bool wasThere = deliver(region, claim.device, piece.touched - claim.blank, skipped);
      const auto isOwn = [&](Range range) {
        return region.holders
            .where(range, [&](Holders holders) { return holders != Holders::only(claim.device); })
            .empty();
      };
      if (wasThere && std::ranges::all_of(piece.written, isOwn)) piece.inPlaceAt = region.holders.version();
    }
  }
}

void Coherence::commit(const Claim& claim, Fence done, bool signalling) {
  for (const Piece& piece : notesOn(claim).pieces) {
    Region& region = *piece.region;
    if (piece.written != piece.touched) region.uses.record(claim.device, piece.touched, Access::read, done);
    region.uses.record(claim.device, piece.written, Access::write, done);
    if (!piece.written.empty()) ++region.version;
    if (signalling) region.signalling = done;
    if (hasStayedInPlace(piece)) continue;
    recallFor(piece);
    // A scope for foreign code commits long after it prepared, and a neighbour's fault may have reopened the
    // pages.
    restrictHost(region, piece.written, Protection::none);
    for (const Range range : piece.written - unguarded(piece.written)) {
      region.holders.assign(range, Holders::only(claim.device));
      region.homes.assign(range, claim.device);
    }
  }
  noteOpenPages(claim, done);
}

RangeSet Coherence::chunksFor(const Claim& claim) {
  std::vector<Range> needed;
  for (const Range range : claim.touched) {
    directory_.forEach((range & arena_.range()).widened(overhang), [&](const Region& region) {
      needed.push_back(region.bytes.widened(overhang).contains(range) ? range : range & region.bytes);
    });
  }
  for (const Range pages : unguarded(claim.touched)) {
    for (const Range range : claim.touched & pages.widened(overhang)) needed.push_back(range);
  }
  const Window& window = windows_[claim.device];
  RangeSet chunks = window.chunksOf(RangeSet::unionOf(std::move(needed)));
  chunks.append({window.scratch(), window.scratch() + roundUp(claim.scratchBytes, window.chunkBytes())});
  return chunks;
}

// True if the device held it all already.
bool Coherence::deliver(Region& region, int device, const RangeSet& ranges, const RangeSet& skipped) {
  RangeSet missing;
  for (const Range range : ranges) {
    region.holders.forEach(range, [&](Range piece, Holders holders) {
      if (!holders.has(device)) missing.append(piece);
    });
  }
  const std::uint32_t peers = (*machine_)[device].info().peers;
  Sources sources;
  for (const Range range : missing - skipped) {
    region.holders.forEach(
        range, [&](Range piece, Holders holders) { sources.add(bestSource(holders, peers), piece); });
  }
  for (const auto& [from, pieces] : sources) copy(region, device, from, pieces);
  return missing.empty();
}

void Coherence::copy(Region& region, Place to, Place from, const RangeSet& asked) try {
  const RangeSet ranges = asked - unguarded(asked);
  if (ranges.empty()) return;
  if (from == host) restrictHost(region, ranges, Protection::read);
  if (from == host || to == host) populate(region, ranges);

  FenceSet conflicts;
  region.uses.collect(from, ranges, Access::read, conflicts);
  region.uses.collect(to, ranges, Access::write, conflicts);
  const auto record = [&](const RangeSet& copied, Fence done) {
    if (from != nowhere) region.uses.record(from, copied, Access::read, done);
    region.uses.record(to, copied, Access::write, done);
    for (const Range range : copied) {
      region.holders.update(range, [to](Holders holders) { return holders.with(to); });
      if (to != host) region.homes.assign(range, to);
    }
  };
  if (from == nowhere) return record(ranges, engine_->zero(to, ranges, conflicts));
  countCopy(*counters_, from == host, to == host, ranges.bytes());
  Ledger::noteCopy(&region, from, to, ranges);
  const trace::AllocationTag tag = tagOf(&region);
  if (from != host) {
    return record(ranges, to == host ? engine_->download(from, ranges, conflicts, tag)
                                     : engine_->move(to, from, ranges, conflicts, tag));
  }
  const auto [staged, done] = engine_->stage(to, ranges, conflicts, tag);
  record(staged, done);
  if (const RangeSet rest = ranges - staged; !rest.empty())
    record(rest, engine_->upload(to, rest, conflicts, tag));
} catch (const Error&) {
  // No fence stands for the part that was queued, so nothing else would be ordered after it.
  for (const transfer::Device& device : *machine_) device.use().CtxSynchronize();
  throw;
}

// Huge pages come before pinning, since making one replaces the pages.
void Coherence::populate(Region& region, const RangeSet& ranges) {
  region.hasHostPages = true;
  RangeSet huge;
  for (const Range range : ranges) {
    huge.append((blocksOf(region, range) & region.pages()).roundedIn(os::hugePageBytes));
  }
  for (const Range range : huge) {
    for (std::uint64_t address = range.begin; address < range.end; address += os::hugePageBytes) {
      if (!engine_ || !engine_->isPinned(address)) arena_.makeHuge(address);
    }
  }
}

// By whole page blocks, which keeps huge pages whole and mappings few.
void Coherence::restrictHost(const Region& region, const RangeSet& ranges, Protection most) {
  if (!region.hasHostPages) return;
  RangeSet blocks;
  for (const Range range : ranges) blocks.append(blocksOf(region, range));
  for (const Range range : blocks) arena_.allowAtMost(range, most);
}

FenceSet Coherence::open(Region& region, Range pages, Access access) {
  const Range range = pages & region.bytes;
  const RangeSet ranges(range);
  fetch(region, ranges);
  FenceSet conflicts;
  if (access == Access::write) {
    region.uses.collectEverywhere(range, conflicts);
  } else {
    region.uses.collect(host, ranges, Access::read, conflicts);
  }
  // After a kernel's failure nothing more will run, and what the host holds is still right.
  if (machine_ != nullptr && machine_->hasFailed()) {
    conflicts = {};
    region.uses.collect(host, ranges, Access::read, conflicts);
  }
  if (!conflicts.empty()) return conflicts;

  region.hasHostPages = true;
  if (access == Access::write) {
    populate(region, ranges);
    noteHostWrite(region, ranges);
  }
  arena_.allowAtLeast(pages, access == Access::write ? Protection::readWrite : Protection::read);
  return {};
}

void Coherence::initialise(Region& region, std::span<const std::byte> content) {
  if (content.empty()) return;
  region.hasHostPages = true;
  std::memcpy(pointerTo(region.bytes.begin + arena_.viewOffset()), content.data(), content.size());
  region.holders.assign({region.bytes.begin, region.bytes.begin + content.size()}, Holders::only(host));
}

std::vector<std::pair<int, Range>> Coherence::placement(const Region& region, Range range) const {
  std::vector<std::pair<int, Range>> pieces;
  const auto add = [&](int device, Range piece) {
    if (piece.empty()) return;
    if (pieces.empty() || pieces.back().first != device) pieces.emplace_back(device, piece);
    pieces.back().second.end = piece.end;
  };
  const auto spread = [&](Range piece) {
    const int devices = region.bytes.size() >= spreadFrom_ ? machine_->size() : 1;
    const std::uint64_t share = evenShare(region.bytes.size(), devices);
    for (int device = 0; device < devices; ++device) {
      const std::uint64_t begin = region.bytes.begin + device * share;
      add(device, piece & Range{begin, begin + share});
    }
  };
  region.holders.forEach(range, [&](Range held, Holders holders) {
    region.homes.forEach(held, [&](Range piece, int home) {
      if (home != Region::noHome && (holders.has(home) || holders.devices() == 0)) return add(home, piece);
      if (holders.devices() != 0) return add(std::countr_zero(holders.devices()), piece);
      spread(piece);
    });
  });
  return pieces;
}

int Coherence::deviceHoldingMost(const RangeSet& ranges, std::uint32_t among, int preferred) {
  if (machine_->size() == 1) return 0;
  std::array<std::uint64_t, ADSM_MAX_DEVICES> held{};
  directory_.forEach(ranges, [&](const Region& region, const RangeSet& inside) {
    region.holders.forEach(inside.hull(), [&](Range piece, Holders holders) {
      for (std::uint32_t rest = holders.devices() & among; rest != 0; rest &= rest - 1) {
        held[std::countr_zero(rest)] += piece.size();
      }
    });
  });
  const auto most = std::ranges::max_element(held);
  return *most == held[preferred] ? preferred : static_cast<int>(most - held.begin());
}

std::uint64_t Coherence::bytesThroughHost(const Claim& claim) {
  std::uint64_t bytes = 0;
  for (const Piece& piece : notesOn(claim).pieces) {
    if (hasStayedInPlace(piece) || piece.region->kind != Region::Kind::shared) continue;
    piece.region->holders.forEach(piece.touched.hull(), [&](Range run, Holders holders) {
      if (onlyOnHost(holders))
        bytes += run.size();
      else if (holders.has(host))
        bytes += (run & piece.written.hull()).size();
    });
  }
  return bytes;
}

void Coherence::send(Region& region, Range range) {
  // Only work that needs the bytes ends a loan.
  if (machine_ == nullptr || machine_->hasFailed() || region.loan.allowsWrites()) return;
  Sources shares;
  for (const Range dirty : region.holders.where(range, onlyOnHost)) {
    for (const auto& [device, piece] : placement(region, dirty)) shares.add(device, piece);
  }
  // A guess is not worth an eviction: what does not fit stays on the host.
  for (const auto& [device, ranges] : shares) {
    if (windows_[device].mapIfRoom(windows_[device].chunksOf(ranges))) copy(region, device, host, ranges);
  }
}

void Coherence::closeForSending(const Region& region, Range range) {
  if (machine_ != nullptr) restrictHost(region, region.holders.where(range, onlyOnHost), Protection::read);
}

void Coherence::fetch(Region& region, const RangeSet& ranges) {
  Sources sources;
  for (const Range range : ranges) {
    region.holders.forEach(range, [&](Range piece, Holders holders) {
      if (!holders.has(host)) sources.add(std::countr_zero(holders.devices()), piece);
    });
  }
  for (const auto& [from, pieces] : sources) {
    machine_->throwIfFailed();
    // In a few steps, each behind only the work that writes it, so that the CPU can start on the first.
    constexpr std::uint64_t smallestStep = 4 << 20, mostSteps = 16;
    const Range hull = pieces.hull();
    const std::uint64_t step =
        pieces.bytes() <= smallestStep ? UINT64_MAX / 2 : roundUp(hull.size() / mostSteps, smallestStep);
    const std::uint64_t base = region.bytes.begin;
    for (std::uint64_t begin = base + roundDown(hull.begin - base, smallestStep); begin < hull.end;
         begin += step) {
      copy(region, host, from, pieces & Range{begin, begin + step});
    }
  }
}

void Coherence::invalidateHost(Region& region, Range range) {
  if (region.loan.allowsWrites()) return;
  recall(region);
  send(region, range);
  arena_.allowAtMost(range.roundedOut(os::pageBytes()), Protection::none);
  region.holders.update(range, [](Holders holders) {
    return holders.devices() == 0 || holders.isNeverWritten() ? holders : holders.without(host);
  });
}

void Coherence::invalidateDevices(Region& region, Range range) {
  fetch(region, RangeSet(range));
  region.holders.update(
      range, [](Holders holders) { return holders.isNeverWritten() ? holders : Holders::only(host); });
}

}  // namespace adsm::memory
