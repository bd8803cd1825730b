/* What the probes of blocks call; see agent/blocks.h. A part of routines.S. It has the frame of
 * the record routine and changes no flag, and a signal steps a thread out of it alike. */

        enter_restartable agent_block_log
        movsxd rcx, dword ptr gs:[CHANNEL_POSITION]
        jrcxz 1f
        mov esi, dword ptr gs:[CHANNEL_POSITION + 4]
        mov rax, qword ptr gs:[CHANNEL_SELF]
        mov rdx, [rax + CHANNEL_SHARED]
        lea rsi, [rsi + rdx]
        prefetchw [rsi + rcx + PREFETCH_DISTANCE]
        mov rdx, [rax + CHANNEL_BLOCK_LOG]
        mov [rsi + rcx], rdx
        mov edx, [rax + CHANNEL_ORIGIN]
        mov [rsi + rcx + 8], edx
        mov edx, [rsp + 40]
        mov [rsi + rcx + 12], edx
        lea ecx, [rcx + RAW_EVENT_SIZE]
        mov [rax + CHANNEL_POSITION], ecx
label agent_block_log_sent
        mov dword ptr gs:[CHANNEL_ORIGIN], 0
        mov qword ptr gs:[CHANNEL_BLOCK_LOG], BLOCK_LOG_EMPTY
        leave_restartable agent_block_log
1:      call_c agent_refill
        movzx ecx, al
        jrcxz agent_block_log_sent
        jmp agent_block_log_restart

label agent_send_block_log
        push SITE_OF_UNKNOWN_BLOCK_LOG
        call agent_block_log
        pop rax
        ret
