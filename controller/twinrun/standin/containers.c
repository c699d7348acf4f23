/* The stand-in game: containers. Allocator and proxy slots keep whatever the memory held. */
#include "containers.h"

/* Counted in pointers. A string's size leaves out its 16-byte buffer. */
typedef struct {
    const char *compiler;
    size_t vector_first, vector_size, string_buffer, string_size, list_head;
} Layout;

static const Layout layouts[] = {
    {"2010", 0, 4, 0, 3, 0},
    {"2005", 1, 4, 1, 3, 1},
    {"2008", 3, 6, 1, 3, 5},
    {"2012", 0, 3, 0, 2, 0},
};
static const Layout *layout = layouts;

enum { SHORT_BUFFER = 16 };

typedef struct {
    u8 *first, *last, *end;
} Vector;

typedef struct {
    Node *head;
    size_t count;
} List;

typedef struct {
    union {
        char buffer[SHORT_BUFFER];
        char *heap;
    };
    size_t length, capacity;
} String;

#define VECTOR(address) (&AT(Vector, address, layout->vector_first * POINTER))
#define LIST(address) (&AT(List, address, layout->list_head * POINTER))
#define STRING(address) (&AT(String, address, layout->string_buffer * POINTER))

void Containers_UseLayout(const char *compiler) {
    for (layout = layouts; layout < layouts + COUNT(layouts); layout++)
        if (!strcmp(layout->compiler, compiler)) return;
    Fail("no layout is called %s: choose 2005, 2008, 2010 or 2012", compiler);
}

size_t Vector_Size(void) { return layout->vector_size * POINTER; }
void Vector_Construct(void *vector) { *VECTOR(vector) = (Vector){0}; }
u8 *Vector_First(const void *vector) { return VECTOR(vector)->first; }
u8 *Vector_Last(const void *vector) { return VECTOR(vector)->last; }

void *Vector_Append(void *vector, size_t element_size) {
    Vector *self = VECTOR(vector);
    if (self->last == self->end) {
        size_t used = self->last - self->first, capacity = used ? 2 * used : element_size;
        u8 *moved = Heap_Alloc(capacity);
        if (used) memcpy(moved, self->first, used);
        free(self->first);
        *self = (Vector){moved, moved + used, moved + capacity};
    }
    self->last += element_size;
    return self->last - element_size;
}

Node *List_Head(const void *list) { return LIST(list)->head; }

void List_Construct(void *list) {
    Node *sentinel = Heap_Alloc(sizeof(Node));
    sentinel->next = sentinel->previous = sentinel;
    *LIST(list) = (List){sentinel, 0};
}

void *List_Append(void *list, size_t element_size) {
    Node *node = Heap_Alloc(sizeof(Node) + element_size), *head = List_Head(list);
    node->next = head;
    node->previous = head->previous;
    head->previous->next = node;
    head->previous = node;
    LIST(list)->count++;
    return node->value;
}

size_t String_Size(void) { return SHORT_BUFFER + layout->string_size * POINTER; }

const char *String_Text(const void *string) {
    const String *self = STRING(string);
    return self->capacity >= SHORT_BUFFER ? self->heap : self->buffer;
}

void String_Construct(void *string, const char *text) {
    String *self = STRING(string);
    self->length = strlen(text);
    self->capacity = self->length | (SHORT_BUFFER - 1);
    if (self->capacity >= SHORT_BUFFER) self->heap = Heap_Alloc(self->capacity + 1);
    strcpy((char *)String_Text(string), text);
}
