/* Prints 1 for each return address that lies in the caller, a little after its start. */
int printf(const char *, ...);

__attribute__((noinline)) static char *return_address(void) { return __builtin_return_address(0); }

__attribute__((noinline)) static char *with_a_frame(int n) {
    volatile char room[n];
    room[0] = 1;
    return room[0] ? __builtin_return_address(0) : 0;
}

static int is_in(char *address, int (*function)(void)) { return address > (char *)function && address < (char *)function + 400; }

int main(void) {
    char *first = return_address(), *second = with_a_frame(40);
    printf("%d %d\n", is_in(first, main), is_in(second, main));
    return 0;
}
