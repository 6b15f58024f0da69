/* An intrusive FIFO list. A zeroed list is empty and a zeroed node is on no list. A node is on a
 * list at most once, which makes this the ready queue as well: see list_enqueue. */
#ifndef BASE_LIST_H
#define BASE_LIST_H

#include "base/util.h"

#include <assert.h>
#include <stdbool.h>

struct node {
    struct node *next, *previous;
    struct list *list;
};

struct list {
    struct node *first, *last;
    size_t count;
};

/* The body may remove or free `node`, but no other member. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared */
#define LIST_EACH(node_, list_)                                                                    \
    for (struct node *node_ = (list_)->first, *node_##_next = NULL;                                \
         (node_) && (node_##_next = (node_)->next, true); (node_) = node_##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Puts `node` in front of `before`, or last if that is NULL. */
static inline void list_insert(struct list *list, struct node *before, struct node *node)
{
    assert(!node->list);
    *node = (struct node){before, before ? before->previous : list->last, list};
    *(node->previous ? &node->previous->next : &list->first) = node;
    *(before ? &before->previous : &list->last) = node;
    list->count++;
}

static inline void list_append(struct list *list, struct node *node)
{
    list_insert(list, NULL, node);
}

/* Appends unless the node already waits, in which case it keeps its place. */
static inline void list_enqueue(struct list *list, struct node *node)
{
    if (!node->list)
        list_append(list, node);
}

/* Takes the node off whichever list holds it, if any. */
static inline void list_remove(struct node *node)
{
    struct list *list = node->list;
    if (!list)
        return;
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    list->count--;
    *node = (struct node){0};
}

/* NULL if the list is empty. */
static inline struct node *list_pop(struct list *list)
{
    struct node *node = list->first;
    if (!node)
        return NULL;
    list->first = node->next;
    *(node->next ? &node->next->previous : &list->last) = NULL;
    list->count--;
    *node = (struct node){0};
    return node;
}

#endif
