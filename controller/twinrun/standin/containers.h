/* The stand-in game: std::vector, std::list and std::string as Visual C++ lays them out.
   The compiler is chosen at run time, so a container is an address and not a C type. */
#pragma once

#include "base.h"

/* Takes "2005", "2008", "2010" or "2012". */
void Containers_UseLayout(const char *compiler);

size_t Vector_Size(void);
void Vector_Construct(void *vector);
void *Vector_Append(void *vector, size_t element_size); /* The new element, uninitialised. */
u8 *Vector_First(const void *vector);
u8 *Vector_Last(const void *vector);

typedef struct Node {
    struct Node *next, *previous;
    u8 value[];
} Node;

void List_Construct(void *list);
void *List_Append(void *list, size_t element_size);
Node *List_Head(const void *list);

size_t String_Size(void);
void String_Construct(void *string, const char *text);
const char *String_Text(const void *string);
