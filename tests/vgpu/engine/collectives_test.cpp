#include <bit>
#include <functional>

#include "tests/vgpu/engine/harness.hpp"

namespace adsm::vgpu::test {
namespace {

using Kind = KernelFailure::Kind;

class Collectives : public EitherMode {
 protected:
  // The body leaves each thread's answer in %r0, which starts as 1000.
  static void expectAnswers(unsigned threads, const std::string& body,
                            const std::function<unsigned(unsigned)>& answer) {
    const Loaded module = kernelOf("mov.u32 %r0, 1000;" + body + "st.u32 [%mine], %r0;");
    std::vector<unsigned> actual(threads), expected(threads);
    for (unsigned t = 0; t < threads; ++t) expected[t] = answer(t);
    ASSERT_TRUE(succeeds(module.run(module.compile("k", checking()), shape(1, threads), actual))) << body;
    EXPECT_EQ(actual, expected) << body;
  }

  static std::optional<KernelFailure> run(unsigned threads, const std::string& body) {
    const Loaded module = kernelOf(body);
    return module.run(module.compile("k", checking()), shape(1, threads), std::vector<int>(threads));
  }
};
RUN_IN_BOTH_MODES(Collectives);

// The operands are those of __shfl_up_sync and its like, with a width of 8 or 32.
TEST_P(Collectives, ShufflesStayInTheirSegments) {
  expectAnswers(64, R"(
      shfl.sync.up.b32 %r1|%p1, %t, 3, 0x1800, -1;
      shfl.sync.down.b32 %r2|%p2, %t, 5, 0x181f, -1;
      shfl.sync.bfly.b32 %r3, %t, 9, 0x1f, -1;
      shfl.sync.idx.b32 %r4, %t, 10, 0x181f, -1;
      mad.lo.u32 %r0, %r1, 64, %r2; mad.lo.u32 %r0, %r0, 64, %r3; mad.lo.u32 %r0, %r0, 64, %r4;
      @%p1 or.b32 %r0, %r0, 0x1000000; @%p2 or.b32 %r0, %r0, 0x2000000;)",
                [](unsigned t) {
                  const bool up = t % 8 >= 3, down = t % 8 < 3;
                  return down << 25 | up << 24 | (up ? t - 3 : t) << 18 | (down ? t + 5 : t) << 12 |
                         (t ^ 9) << 6 | (t / 8 * 8 + 2);
                });
}

TEST_P(Collectives, EachLaneMayChooseItsOwnSource) {
  expectAnswers(32, "mul.lo.u32 %r1, %t, 7; shfl.sync.idx.b32 %r0, %t, %r1, 31, -1;",
                [](unsigned t) { return t * 7 % 32; });
}

TEST_P(Collectives, LanesMeetAcrossBranches) {
  expectAnswers(32, R"(
      setp.lt.u32 %p0, %t, 10; @%p0 bra LOW;
      add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r0, %r1, 16, 31, -1; bra END;
      LOW: shfl.sync.bfly.b32 %r0, %t, 16, 31, -1; END:)",
                [](unsigned t) { return (t ^ 16) < 10 ? t ^ 16 : (t ^ 16) + 100; });
}

TEST_P(Collectives, GroupsWithDifferentMasksVoteApart) {
  expectAnswers(32, R"(
      setp.lt.u32 %p0, %t, 12; selp.b32 %r1, 0xfff, 0xfffff000, %p0;
      rem.u32 %r2, %t, 3; setp.ne.u32 %p1, %r2, 0; vote.sync.ballot.b32 %r0, !%p1, %r1;)",
                [](unsigned t) { return 0x49249249 & (t < 12 ? 0xfff : 0xfffff000); });
}

TEST_P(Collectives, VotesCountOnlyLanesThatExist) {
  expectAnswers(100, R"(
      setp.gt.u32 %p0, %t, 40; mov.u32 %r0, 0;
      vote.sync.all.pred %p1, %p0, -1; @%p1 add.u32 %r0, %r0, 1;
      vote.sync.any.pred %p1, %p0, -1; @%p1 add.u32 %r0, %r0, 2;
      vote.sync.uni.pred %p1, %p0, -1; @%p1 add.u32 %r0, %r0, 4;)",
                [](unsigned t) { return t < 32   ? 4
                                        : t < 64 ? 2
                                                 : 7; });
}

TEST_P(Collectives, MatchComparesAllSixtyFourBits) {
  expectAnswers(32, "and.b32 %r1, %t, 3; mov.b64 %d0, {7, %r1}; match.any.sync.b64 %r0, %d0, -1;",
                [](unsigned t) { return 0x11111111U << t % 4; });
  expectAnswers(64, "min.u32 %r1, %t, 32; match.all.sync.b32 %r0|%p0, %r1, -1; @!%p0 add.u32 %r0, %r0, 5;",
                [](unsigned t) { return t < 32 ? 5 : ~0U; });
}

TEST_P(Collectives, ReductionsTakeTheLanesOfTheMask) {
  expectAnswers(32, R"(
      setp.ge.u32 %p0, %t, 8; @%p0 bra END;
      sub.s32 %r1, %t, 3;
      redux.sync.add.s32 %r2, %r1, 0xff; redux.sync.min.s32 %r3, %r1, 0xff; redux.sync.min.u32 %r4, %r1, 0xff;
      mad.lo.s32 %r0, %r2, 100, %r3; add.s32 %r0, %r0, %r4;
      elect.sync %r5|%p1, 0xff; @%p1 mov.u32 %r0, %r5; END:)",
                [](unsigned t) { return t == 0  ? 0
                                        : t < 8 ? 397
                                                : 1000; });
}

// The loop's body is laid out after its exit, as compilers sometimes do.
TEST_P(Collectives, ActiveMaskShowsLanesPartingAndMeetingAgain) {
  expectAnswers(32, R"(
      mov.u32 %r1, %t;
      HEAD: setp.ne.u32 %p0, %r1, 0; @%p0 bra BODY;
      activemask.b32 %r2; xor.b32 %r0, %r0, %r2; bra END;
      BODY: activemask.b32 %r0; sub.u32 %r1, %r1, 1; bra HEAD; END:)",
                [](unsigned t) { return ~(t == 0 ? 1000 : ~0U << t); });
}

TEST_P(Collectives, WarpBarrierOrdersSharedMemory) {
  expectAnswers(32, R"(
      .shared .b32 cell; setp.eq.u32 %p0, %t, 31; @%p0 bra LAST;
      bar.warp.sync -1; ld.shared.u32 %r0, [cell]; bra END;
      LAST: st.shared.u32 [cell], 7; bar.warp.sync -1; END:)",
                [](unsigned t) { return t == 31 ? 1000 : 7; });
}

TEST_P(Collectives, BarriersReduceOverThreadsThatHaveNotEnded) {
  expectAnswers(128, R"(
      setp.ge.u32 %p0, %t, 70; @%p0 exit;
      setp.lt.u32 %p0, %t, 45; bar.red.popc.u32 %r0, 0, %p0;
      bar.red.and.pred %p1, 0, %p0; @%p1 add.u32 %r0, %r0, 100;
      barrier.red.or.pred %p1, 1, !%p0; @%p1 add.u32 %r0, %r0, 200;)",
                [](unsigned t) { return t < 70 ? 245 : 0; });
}

// Warps 2 and 3 produce for warps 0 and 1, each pair at its own barrier.
TEST_P(Collectives, NamedBarriersJoinProducersAndConsumers) {
  expectAnswers(128, R"(
      .shared .b32 cells[64];
      and.b32 %r1, %t, 63; mov.u32 %r2, cells; mad.lo.u32 %r2, %r1, 4, %r2;
      shr.u32 %r3, %r1, 5; add.u32 %r3, %r3, 1;
      setp.ge.u32 %p0, %t, 64; @%p0 bra PRODUCE;
      bar.sync %r3, 64; ld.shared.u32 %r0, [%r2]; bra END;
      PRODUCE: st.shared.u32 [%r2], %t; bar.arrive %r3, 64; END: bar.sync 0;)",
                [](unsigned t) { return t < 64 ? t + 64 : 1000; });
}

TEST_P(Collectives, IndexedBranchSendsEachLaneItsOwnWay) {
  expectAnswers(40, R"(
      rem.u32 %r1, %t, 3; LIST: .branchtargets A, B, C; brx.idx %r1, LIST;
      C: add.u32 %r0, %r0, 1; B: add.u32 %r0, %r0, 1; A:)",
                [](unsigned t) { return 1000 + t % 3; });
}

TEST_P(Collectives, WarpsAtDifferentBarriersAreADeadlock) {
  EXPECT_TRUE(failsWith(run(64, "shr.u32 %r0, %t, 5; bar.sync %r0;"), Kind::deadlock, "barrier at PTX line"));
}

TEST_P(Collectives, AMaskThatNamesAnAbsentLaneIsADeadlockOnlyWhenChecking) {
  const auto failure =
      run(32, "setp.lt.u32 %p0, %t, 16; @%p0 shfl.sync.down.b32 %r0, %t, 1, 31, -1; bar.sync 0;");
  EXPECT_TRUE(checking() ? failsWith(failure, Kind::deadlock, "warp instruction") : succeeds(failure));
}

}  // namespace
}  // namespace adsm::vgpu::test
