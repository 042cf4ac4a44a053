CFLAGS = -O3 -Wall -Werror -MMD

program: main.o product.o
	$(CC) $(LDFLAGS) $^ -o $@
