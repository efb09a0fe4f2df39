# gdb -x adsm.gdb PROGRAM: passes over the faults that adsm serves, and stops at real ones.
#
# libadsm sets adsmInternalArena to the addresses of its shared memory. A fault inside them that it does not
# serve (freed memory) stops in adsmInternalOnRealFault, a few frames above the faulting one.
python
import gdb

class IsRealFault(gdb.Function):
    """Whether the current SIGSEGV is outside shared memory."""

    def invoke(self):
        try:
            address = int(gdb.parse_and_eval("(unsigned long) $_siginfo._sifields._sigfault.si_addr"))
            arena = gdb.parse_and_eval("(unsigned long *) &adsmInternalArena")
            return not int(arena[0]) <= address < int(arena[1])
        except gdb.error:
            return True

IsRealFault("adsm_is_real_fault")
end

handle SIGSEGV nostop noprint pass
catch signal SIGSEGV
condition $bpnum $adsm_is_real_fault()
set breakpoint pending on
break adsmInternalOnRealFault
