/* What the probes of blocks call; see agent/blocks.h. A part of routines.S. The first two have the
 * frame of the record routine and change no flag, and a signal steps a thread out of them alike. */

        enter_restartable agent_trail
        movsxd rcx, dword ptr gs:[SLOT_POSITION]
        jrcxz 1f
        mov esi, dword ptr gs:[SLOT_POSITION + 4]
        mov rax, qword ptr gs:[SLOT_SELF]
        mov rdx, [rax + SLOT_SHARED]
        lea rsi, [rsi + rdx]
        prefetchw [rsi + rcx + PREFETCH_DISTANCE]
        mov rdx, [rax + SLOT_TRAIL]
        mov [rsi + rcx], rdx
        mov edx, [rax + SLOT_ORIGIN]
        mov [rsi + rcx + 8], edx
        mov edx, [rsp + 40]
        mov [rsi + rcx + 12], edx
        lea ecx, [rcx + RAW_EVENT_SIZE]
        mov [rax + SLOT_POSITION], ecx
label agent_trail_sent
        mov dword ptr gs:[SLOT_ORIGIN], 0
        mov qword ptr gs:[SLOT_TRAIL], TRAIL_EMPTY
        leave_restartable agent_trail
1:      call_c agent_refill
        movzx ecx, al
        jrcxz agent_trail_sent
        jmp agent_trail_restart

label agent_send_trail
        push SITE_OF_UNKNOWN_TRAIL
        call agent_trail
        pop rax
        ret

/* The site is the counter's offset. */
        enter_restartable agent_count
        mov eax, [rsp + 40]
        movzx ecx, byte ptr gs:[rax + 7]
        lea ecx, [rcx - OWN_COUNTER_TOP]
        jrcxz 1f
        jmp 2f
1:      mov rcx, qword ptr gs:[rax]
        lea rcx, [rcx - 1]
        mov qword ptr gs:[rax], rcx
        leave_restartable agent_count
2:      push rdi
        mov edi, eax
        call_c agent_on_uncounted
        pop rdi
        jmp agent_count_committed

/* The site is the counter's number. */
        probe_in_c agent_count_slowly, agent_on_count
