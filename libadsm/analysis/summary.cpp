// Walks each block once, with callees inlined and with placeholders for the registers that a loop changes.
#include "libadsm/analysis/summary.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <string_view>

#include "libadsm/analysis/flow.hpp"
#include "libadsm/analysis/frame.hpp"
#include "libadsm/analysis/recurrence.hpp"
#include "libadsm/ptx/tile.hpp"

namespace adsm::analysis {
namespace {

using ptx::Opcode;

constexpr std::size_t deepestCall = 16;
constexpr unsigned deepestLoop = 32;

// Control on its way to a block.
struct Edge {
  BlockId target = noBlock;
  NodeId condition = never;    // given that the innermost loop's iteration, or else the function, has begun
  std::vector<NodeId> values;  // of the target's live places
};

// What the walks of all functions share.
struct Context {
  const ptx::Module& module;
  const ptx::Reach& reach;
  Summary& summary;
  std::map<std::uint32_t, std::unique_ptr<Flow>> flows;
  std::vector<std::uint32_t> callStack;
  unsigned loopDepth = 0;

  const Flow& flowOf(std::uint32_t function) {
    auto& flow = flows[function];
    if (!flow) flow = std::make_unique<Flow>(module.functions[function], summary.graph.budget());
    return *flow;
  }
};

void addUnknownAccesses(const ptx::Module& module, std::uint32_t function, NodeId condition,
                        Summary& summary) {
  const std::vector<ptx::Instruction>& body = module.functions[function].body;
  for (std::uint32_t index = 0; index < body.size(); ++index) {
    if (const auto effect = memoryEffectOf(module, body[index])) {
      summary.accesses.push_back({{function, index}, {effect->reads, effect->writes}, never, condition});
    }
  }
}

bool hasStringConversion(std::string_view format) {
  for (auto at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 1)) {
    at = format.find_first_not_of("#0123456789-+ .*hlLjzt", at + 1);
    if (at == std::string_view::npos) break;
    if (format[at] == 's') return true;
  }
  return false;
}

class Walk {
 public:
  Walk(Context& context, std::uint32_t function)
      : context_(context),
        graph_(context.summary.graph),
        index_(function),
        function_(context.module.functions[function]),
        flow_(context.flowOf(function)),
        frame_(graph_, context.module, function_, flow_.storage) {
    graph_.budget().spend(flow_.storage.size() / 16);
    for (Place place : flow_.blocks.front().live)
      frame_[place] = graph_.unknown(flow_.storage.widthOf(place));
  }

  // Leaves the results in the frame, and gives the condition under which the function returns.
  NodeId run() {
    context_.callStack.push_back(index_);
    std::vector<Edge> edges = region(noBlock, edgeTo(0, always));
    context_.callStack.pop_back();
    std::erase_if(edges, [](const Edge& edge) { return edge.target == noBlock; });
    if (edges.empty()) return never;
    const Edge returning = join(std::move(edges));
    enter(returning);
    return returning.condition;
  }

 private:
  Edge edgeTo(BlockId target, NodeId condition) {
    Edge edge{target, condition, {}};
    if (target == noBlock) return edge;
    const std::vector<Place>& live = flow_.blocks[target].live;
    graph_.budget().spend(live.size() / 16);
    edge.values.reserve(live.size());
    for (Place place : live) edge.values.push_back(frame_[place]);
    return edge;
  }

  void enter(const Edge& edge) {
    const std::vector<Place>& live = flow_.blocks[edge.target].live;
    for (std::size_t index = 0; index < live.size(); ++index) frame_[live[index]] = edge.values[index];
  }

  Edge join(std::vector<Edge> edges) {
    Edge joined = std::move(edges.back());
    edges.pop_back();
    for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
      joined.condition = graph_.either(joined.condition, edge->condition);
      if (edge->values == joined.values) continue;
      const NodeId taken = graph_.given(edge->condition, joined.condition);
      for (std::size_t index = 0; index < joined.values.size(); ++index) {
        joined.values[index] = graph_.select(taken, edge->values[index], joined.values[index]);
      }
    }
    return joined;
  }

  // Walks one iteration of a loop, or with `noBlock` the function, and gives the edges that end it.
  std::vector<Edge> region(BlockId head, Edge entry) {
    const std::size_t work = context_.summary.work.size();
    context_.summary.work.emplace_back();
    std::vector<Edge> ending;
    std::map<BlockId, std::vector<Edge>> pending;
    pending[entry.target].push_back(std::move(entry));
    while (!pending.empty()) {
      Edge edge = join(std::move(pending.begin()->second));
      pending.erase(pending.begin());
      const BlockId id = edge.target;
      const Block& block = flow_.blocks[id];
      if (id == flow_.returnBlock()) {
        ending.push_back(std::move(edge));
        continue;
      }
      const bool isInnerLoop = block.loop == id && id != head;
      if (!isInnerLoop) context_.summary.work[work].instructions += block.end - block.begin;
      work_ = work;
      for (Edge& out : isInnerLoop ? loop(std::move(edge)) : straightLine(edge)) {
        if (out.condition == never) continue;
        const bool stays = out.target != head && flow_.isInside(out.target, head);
        (stays ? pending[out.target] : ending).push_back(std::move(out));
      }
    }
    return ending;
  }

  std::vector<Edge> loop(Edge entry) {
    if (++context_.loopDepth > deepestLoop) throw TooHard("loops are nested too deeply");
    Summary& summary = context_.summary;
    const BlockId head = entry.target;
    const Block& block = flow_.blocks[head];
    const NodeId oldest = graph_.size();
    const std::size_t firstAccess = summary.accesses.size(), firstWork = summary.work.size();

    Edge top{head, always, entry.values};
    for (Place place : block.changed) {
      const unsigned width = flow_.storage.widthOf(place);
      top.values[std::ranges::lower_bound(block.live, place) - block.live.begin()] =
          width == 1 ? graph_.unknown(1) : graph_.fresh(Op::carried, width);
    }
    std::vector<Edge> back, exits;
    for (Edge& edge : region(head, top)) (edge.target == head ? back : exits).push_back(std::move(edge));
    const Edge again = back.empty() ? Edge{head, never, top.values} : join(std::move(back));

    std::vector<NodeId> carried;
    for (std::size_t index = 0; index < top.values.size(); ++index) {
      const NodeId id = top.values[index];
      if (id < oldest || graph_[id].op != Op::carried) continue;
      graph_.setSources(id, entry.values[index], again.values[index]);
      carried.push_back(id);
    }
    Recurrences recurrences(graph_, oldest, carried, again.condition);

    const NodeId runs = graph_.both(entry.condition, recurrences.runs());
    for (SymbolicAccess& access : std::span(summary.accesses).subspan(firstAccess)) {
      access.address = recurrences.during(access.address);
      access.condition = graph_.both(runs, recurrences.during(access.condition));
    }
    for (Work& work : std::span(summary.work).subspan(firstWork)) {
      for (NodeId& iteration : work.iterations) iteration = recurrences.during(iteration);
      work.iterations.push_back(recurrences.iteration());
    }
    leaveLoop(exits, entry.condition, recurrences);
    --context_.loopDepth;
    return exits;
  }

  // A loop is taken to end, so its exits share out the condition under which it was entered, with nothing
  // left.
  void leaveLoop(std::vector<Edge>& exits, NodeId entered, Recurrences& recurrences) {
    std::vector<NodeId> thisOrLater(exits.size() + 1, never);
    for (std::size_t index = exits.size(); index-- > 0;) {
      thisOrLater[index] = graph_.either(thisOrLater[index + 1], exits[index].condition);
    }
    for (std::size_t index = 0; index < exits.size(); ++index) {
      Edge& exit = exits[index];
      const NodeId taken = recurrences.atExit(graph_.given(exit.condition, thisOrLater[index]));
      exit.condition = graph_.both(entered, taken);
      entered = graph_.both(entered, graph_.negate(taken));
      for (NodeId& value : exit.values) value = recurrences.atExit(value);
    }
  }

  std::vector<Edge> straightLine(const Edge& entry) {
    enter(entry);
    const Block& block = flow_.blocks[entry.target];
    std::vector<Edge> edges;
    NodeId here = entry.condition;
    const auto divert = [&](BlockId target, NodeId condition) {
      edges.push_back(edgeTo(target, graph_.both(here, condition)));
      here = graph_.both(here, graph_.negate(condition));
    };
    for (std::uint32_t index = block.begin; index < block.end; ++index) {
      const ptx::Instruction& instruction = function_.body[index];
      const NodeId guard = frame_.guardOf(instruction);
      if (instruction.opcode == Opcode::call) {
        const NodeId returns = call({index_, index}, graph_.both(here, guard));
        if (returns != always) divert(noBlock, graph_.both(guard, graph_.negate(returns)));
      } else if (instruction.opcode == Opcode::exit || instruction.opcode == Opcode::trap) {
        divert(noBlock, guard);
      } else if (index + 1 == block.end && !block.targets.empty()) {
        for (std::size_t target = 0; target + 1 < block.targets.size(); ++target) {
          const NodeId chosen =
              graph_.equal(frame_.read(instruction.operands.front(), 32), graph_.constant(32, target));
          divert(block.targets[target], graph_.both(guard, chosen));
        }
        divert(block.targets.back(), guard);
      } else {
        if (const auto effect = memoryEffectOf(context_.module, instruction)) {
          const NodeId address = effect->address ? addressOf(instruction, *effect->address) : never;
          context_.summary.accesses.push_back(
              {{index_, index}, *effect, address, graph_.both(here, guard), work_});
        }
        frame_.execute(instruction);
      }
    }
    edges.push_back(edgeTo(block.next, here));
    return edges;
  }

  // The lines of a matrix are like the iterations of a loop.
  NodeId addressOf(const ptx::Instruction& instruction, const ptx::Operand& operand) {
    const NodeId address = frame_.read(operand, 64);
    if (instruction.opcode != Opcode::wmma) return address;
    const ptx::Tile tile = *ptx::tileOf(instruction);
    const NodeId stride = instruction.operands.size() > 2 ? frame_.read(instruction.operands[2], 32)
                                                          : graph_.constant(32, tile.length);
    const NodeId pitch =
        graph_.binary(Op::multiply, graph_.resize(stride, 64), graph_.constant(64, tile.elementSize));
    const NodeId line = graph_.fresh(Op::iteration, 64, graph_.constant(64, tile.lines - 1));
    return graph_.binary(Op::add, address, graph_.binary(Op::multiply, line, pitch));
  }

  // Gives the condition under which the callee returns.
  NodeId call(ptx::Site site, NodeId reached) {
    const ptx::Instruction& instruction = function_.body[site.instruction];
    const Call call(instruction);
    const std::vector<std::uint32_t>& stack = context_.callStack;
    NodeId returns = always;
    if (const auto effect = memoryEffectOf(context_.module, instruction)) {
      for (NodeId address : addressesReadBy(call))
        context_.summary.accesses.push_back({site, *effect, address, reached});
    } else if (call.callee && stack.size() < deepestCall &&
               std::ranges::find(stack, *call.callee) == stack.end()) {
      return callInline(instruction, reached);
    } else {
      returns = callAnything(reached);
    }
    frame_.execute(instruction);
    return returns;
  }

  NodeId callInline(const ptx::Instruction& instruction, NodeId reached) {
    const Call call(instruction);
    const NodeId guard = frame_.guardOf(instruction);
    Walk callee(context_, *call.callee);
    callee.receive(callee.function_.parameters, *this, call.arguments);
    const std::size_t firstAccess = context_.summary.accesses.size();
    const NodeId returns = callee.run();
    for (SymbolicAccess& access : std::span(context_.summary.accesses).subspan(firstAccess)) {
      access.condition = graph_.both(reached, access.condition);
    }
    frame_.execute(instruction);
    if (guard == always && returns != never) receive(call.results, callee, callee.function_.results);
    return returns;
  }

  // For a recursive or an indirect call.
  NodeId callAnything(NodeId reached) {
    const NodeId perhaps = graph_.both(reached, graph_.unknown(1));
    bool mayExit = false;
    for (std::uint32_t index : context_.reach.functions) {
      const ptx::Function& function = context_.module.functions[index];
      if (function.isKernel) continue;
      graph_.budget().spend(function.body.size());
      addUnknownAccesses(context_.module, index, perhaps, context_.summary);
      if (!function.defined) throw TooHard("a call that is not followed may reach an external function");
      mayExit = mayExit || std::ranges::find(function.body, Opcode::exit, &ptx::Instruction::opcode) !=
                               function.body.end();
    }
    return mayExit ? graph_.unknown(1) : always;
  }

  // Pieces that the two sides cut differently are left as they are: unknown.
  void receive(std::span<const ptx::Operand> targets, Walk& sender, std::span<const ptx::Operand> sources) {
    for (std::size_t index = 0; index < std::min(targets.size(), sources.size()); ++index) {
      const std::vector<Storage::Piece> sent = sender.flow_.storage.piecesOf(sources[index]);
      for (const Storage::Piece& target : flow_.storage.piecesOf(targets[index])) {
        for (const Storage::Piece& source : sent) {
          if (source.offset != target.offset || source.size < target.size) continue;
          frame_[target.place] =
              graph_.resize(sender.frame_[source.place], flow_.storage.widthOf(target.place));
        }
      }
    }
  }

  // For an external function. `never` stands for any address.
  std::vector<NodeId> addressesReadBy(const Call& call) {
    const auto argument = [&](std::size_t index) {
      if (index >= call.arguments.size()) return never;
      const std::vector<Storage::Piece> pieces = flow_.storage.piecesOf(call.arguments[index]);
      return pieces.size() == 1 && pieces.front().size == 8 ? frame_[pieces.front().place] : never;
    };
    switch (builtinOf(context_.module.functions[*call.callee])) {
      case Builtin::assertion: return {argument(0), argument(1), argument(3)};
      case Builtin::print: {
        const Node format = graph_[argument(0)];
        if (format.op != Op::variable) break;
        const std::vector<std::uint8_t>& text = context_.module.variables[format.value].initialValue;
        if (hasStringConversion({reinterpret_cast<const char*>(text.data()), text.size()})) break;
        if (graph_.constantOf(argument(1)) == 0) return {argument(0)};
        return {argument(0), argument(1)};
      }
      case Builtin::none: break;
    }
    return {never};
  }

  Context& context_;
  Graph& graph_;
  std::uint32_t index_;
  const ptx::Function& function_;
  const Flow& flow_;
  Frame frame_;
  std::size_t work_ = 0;  // of the block that is being walked
};

}  // namespace

std::vector<NodeId> Summary::addresses() const {
  std::vector<NodeId> nodes;
  nodes.reserve(accesses.size());
  for (const SymbolicAccess& access : accesses) nodes.push_back(access.address);
  return nodes;
}

Summary summarise(const ptx::Module& module, std::uint32_t kernel, const ptx::Reach& reach) {
  try {
    Summary summary;
    Context context{module, reach, summary};
    Walk(context, kernel).run();
    return summary;
  } catch (const TooHard&) {
    Summary summary;
    for (std::uint32_t function : reach.functions) {
      addUnknownAccesses(module, function, always, summary);
      summary.work.push_back({static_cast<double>(module.functions[function].body.size()), {}});
      // An external function that is called through a pointer has no site of its own.
      if (!module.functions[function].defined && builtinOf(module.functions[function]) == Builtin::none) {
        summary.accesses.push_back({{kernel, 0}, {.reads = true, .writes = true}, never, always});
      }
    }
    return summary;
  }
}

}  // namespace adsm::analysis
