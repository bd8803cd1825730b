/* What probes that may count call; see agent/counters.h. A part of routines.S. All have the frame of
 * the record routine and change no flag, so one may go on in the middle of another. */

#define SETTINGS_SHARED 8

/* Leaves the counter's offset in rdx, or goes to `none`. */
.macro find_counter none
        mov rax, [rsp + 32]
        mov ecx, [rax + PROBE_COUNTER_AT - PROBE_RETURN_AT]
        jrcxz \none
        mov edx, ecx
.endm

/* What most stubs do by themselves, unless they must keep the flags. */
.macro count_or name, otherwise
        enter_restartable \name
        find_counter 1f
        movzx ecx, byte ptr gs:[rdx + COUNTER_STATE_AT]
        jrcxz 1f
        mov rcx, qword ptr gs:[rdx]
        lea rcx, [rcx + 1]
        mov qword ptr gs:[rdx], rcx
        leave_restartable \name
1:      jmp \otherwise
.endm

        count_or agent_count, agent_tell_event

.macro write_counter
        mov eax, [rsp + 40]
        mov [rsi + rcx], rax
        mov dword ptr [rsi + rcx + 8], 0
.endm

.macro site_of_count
        mov eax, SITE_OF_COUNT
.endm

        enter_frame agent_tell
        write_event agent_tell, write_counter, site_of_count
label agent_tell_sent
        find_counter agent_tell_committed
        movzx ecx, byte ptr gs:[CHANNEL_COUNTER_STATE]
        jrcxz agent_tell_committed
        mov byte ptr gs:[rdx + COUNTER_STATE_AT], cl
        leave_or_refill agent_tell

/* Takes one from a field of the channel, or goes to `none`. */
.macro spend field, none
        mov ecx, dword ptr gs:[\field]
        jrcxz \none
        lea ecx, [rcx - 1]
        mov dword ptr gs:[\field], ecx
.endm

.macro site_of_entry
        mov eax, [rsp + 40]
        lea eax, [4 * rax]
.endm

/* Calls that are open lie `above` the program's stack pointer from now on. */
.macro watch_from above
        lea rax, [rsp + PROBE_DEPTH + \above]
        mov qword ptr gs:[CHANNEL_WATCH], rax
.endm

        enter_frame agent_call
        mov ecx, [rip + agent_settings] /* is_recording */
        jrcxz 1f
        find_counter 3f
        movzx ecx, byte ptr gs:[rdx + COUNTER_STATE_AT]
        jrcxz 3f
        jmp agent_count_restart
1:      jmp agent_call_committed
2:      jmp agent_tell_event
3:      mov eax, [rsp + 40]
        mov rsi, [rip + agent_settings + SETTINGS_SHARED]
        movzx edx, byte ptr [rsi + rax + SHARED_VERDICTS]
        lea ecx, [rdx - VERDICT_NEVER]
        jrcxz 2b
        lea ecx, [rdx - VERDICT_COUNTED]
        jrcxz 5f
        lea ecx, [rdx - VERDICT_LONG]
        jrcxz 6f
        spend CHANNEL_CREDIT, 4f
        jmp 6f
4:      lea edx, [rdx + 1]
        mov [rsi + rax + SHARED_VERDICTS], dl
        jmp 6f
5:      spend CHANNEL_BURST, 2b
6:      watch_from 0
        mov qword ptr gs:[CHANNEL_WHERE], WHERE_IN_PROBE
        write_event agent_call, write_stack, site_of_entry
        leave_or_refill agent_call

/* The top byte of a difference of stack pointers is 0 unless that is negative. */
.macro if_watched name
        enter_restartable \name
        mov rcx, qword ptr gs:[CHANNEL_WATCH]
        not rcx
        lea rcx, [rsp + rcx + PROBE_DEPTH + 1]
        bswap rcx
        movzx ecx, cl
        jrcxz 1f
        leave_restartable \name
1:
.endm

        if_watched agent_leave
        watch_from 8
        mov qword ptr gs:[CHANNEL_WHERE], WHERE_IN_PROBE
        jmp agent_record_event

/* The low three bytes of the target become the detail. */
.macro site_of_tail_call
        mov eax, [rsp + 39]
        mov al, SITE_OF_TAIL_CALL
.endm

        enter_restartable agent_jump
agent_jump_watched:
        watch_from 0
        write_event agent_jump, write_stack, site_of_tail_call
        leave_or_refill agent_jump

        if_watched agent_watched_jump
        jmp agent_jump_watched
