/* Functions whose stubs can be reached without a door: `head` runs on into `rest`, and `ping` and
 * `pong` are too small for doors of their own. */
#include <poll.h>

#define FUNCTION(name, body)                                                                       \
    ".type " #name ", @function\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc\n"

__asm__(".text\n.p2align 4\n"                                         //
        FUNCTION(head, ".rept 4; add $1000, %edi; .endr")             //
        FUNCTION(rest, ".rept 5; add $1000, %edi; .endr; ret")        //
        ".p2align 4\n"                                                //
        FUNCTION(ping, "jmp pong")                                    //
        FUNCTION(pong, "sub $1, %rdi; jne ping; xor %eax, %eax; ret") //
        ".p2align 4\n");

void head(void), rest(void), ping(long turns);

int main(void)
{
    for (long i = 0; i < 300000000; i++)
        rest();
    for (int i = 0; i < 100; i++) {
        head();
        poll(0, 0, 1);
    }
    ping(300000000);
}
